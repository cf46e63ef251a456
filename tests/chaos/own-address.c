// Preloaded, makes a process connect from the loopback address in OWN_ADDRESS, so that the
// firewall can tell its packets from those of the other processes.
#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int connect(int socket, const struct sockaddr *peer, socklen_t length) {
  const char *address = getenv("OWN_ADDRESS");
  if (address && peer && peer->sa_family == AF_INET) {
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = inet_addr(address)};
    // Fails only on a socket that is bound already.
    bind(socket, (struct sockaddr *)&own, sizeof own);
  }
  return syscall(SYS_connect, socket, peer, length);
}
