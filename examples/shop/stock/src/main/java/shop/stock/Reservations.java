package shop.stock;

import java.util.Map;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import shop.stock.saga.Command;
import shop.stock.saga.CommandHandler;
import shop.stock.saga.Rejection;
import tools.jackson.databind.json.JsonMapper;

/** The stock service's part in sagas. The inbox makes each of these take effect once. */
@Service
class Reservations implements CommandHandler {
  record Reservation(String orderId, String sku, long quantity) {}

  record Order(String orderId) {}

  record Reserved(String product, long left) {}

  private final JdbcClient jdbc;
  private final JsonMapper json;

  Reservations(JdbcClient jdbc, JsonMapper json) {
    this.jdbc = jdbc;
    this.json = json;
  }

  @Override
  public Object handle(Command command, String actionReply) {
    return switch (command.type()) {
      case "ReserveStock" -> reserve(json.readValue(command.data(), Reservation.class));
      case "ReleaseStock" -> release(json.readValue(command.data(), Order.class));
      // An error, not a rejection: a newer release of this service may be rolling out.
      default -> throw new IllegalArgumentException("stock has no handler for " + command.type());
    };
  }

  private Reserved reserve(Reservation wanted) {
    Reserved reserved =
        jdbc.sql(
                """
                UPDATE products SET free = free - :quantity WHERE sku = :sku AND free >= :quantity
                RETURNING name AS product, free AS left
                """)
            .paramSource(wanted)
            .query(Reserved.class)
            .optional()
            .orElseThrow(() -> new Rejection("out_of_stock", "too few of " + wanted.sku()));
    int added =
        jdbc.sql(
                """
                INSERT INTO reservations (order_id, sku, quantity)
                VALUES (:orderId, :sku, :quantity) ON CONFLICT DO NOTHING
                """)
            .paramSource(wanted)
            .update();
    if (added == 0) {
      throw new Rejection("order_exists", "order " + wanted.orderId() + " is already placed");
    }
    return reserved;
  }

  private Object release(Order order) {
    jdbc.sql(
            """
            WITH released AS (DELETE FROM reservations WHERE order_id = :orderId RETURNING *)
            UPDATE products SET free = free + quantity FROM released
            WHERE products.sku = released.sku
            """)
        .paramSource(order)
        .update();
    return Map.of();
  }
}
