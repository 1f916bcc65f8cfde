// The app that every supervisor runs. It is C because a runtime's own start
// would take as long as the fastest supervisors do.
//
//	probe FIFO          writes its pid to FIFO, and sleeps
//	probe FIFO LINES    also prints so many numbered lines after SIGUSR1
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// logs.go expects these lines. They are counted up in place, as printf would
// be slower than a fast reader.
static void flood(long lines) {
  char line[] = "line 000000000 GET /api/orders 200 the quick brown fox jumps over the lazy dog.\n";
  static char buffer[1 << 16];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  while (lines--) {
    for (char *digit = line + 13; ++*digit > '9'; digit--) *digit = '0';
    fwrite(line, 1, sizeof line - 1, stdout);
  }
  fflush(stdout);
}

int main(int argc, char **argv) {
  sigset_t go;
  sigemptyset(&go);
  sigaddset(&go, SIGUSR1);
  sigprocmask(SIG_BLOCK, &go, NULL);

  int fifo = open(argv[1], O_WRONLY);
  if (dprintf(fifo, "%d\n", getpid()) < 0) return 1;
  close(fifo);

  for (int signal;;) {
    if (sigwait(&go, &signal) == 0 && argc > 2) flood(atol(argv[2]));
  }
}
