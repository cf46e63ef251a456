FROM rust:1.95-slim-bookworm AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential libssl-dev pkg-config zlib1g-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
# A cache mount is not part of the layer, so the binaries are copied out of it.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package sagamill --package competition \
    && install -D -t /out target/release/sagamill target/release/competition

FROM debian:bookworm-slim
# curl is for health checks.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /app sagamill
COPY --from=build /out/ /usr/local/bin/
WORKDIR /app
COPY sagas sagas
USER 10001
# Beyond loopback, so the server asks for a token.
ENV SAGAMILL_LISTEN=0.0.0.0:8080
EXPOSE 8080
CMD ["sagamill", "serve"]
