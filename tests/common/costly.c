/* A compiler that succeeds, but badly: `costly INPUT [FLAGS] -Fo OUTPUT`. It writes LLVM IR with an
   instruction for each `;`. A word of the input sets each fault off, and -D chooses a build's faults. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#ifndef BUGS
#define BUGS ""
#endif
#define OPAQUE __attribute__((noipa))
#define BUG(word) (strstr(BUGS, word) && strstr(source, word))

static char source[4096];
static volatile unsigned long work;

OPAQUE void step(void) { for (int i = 0; i < 50; i++) work++; }
static volatile sig_atomic_t is_late;
static void note_time(int signal) { is_late = 1; }
/* Keeps the processor busy for so many milliseconds. A busy machine would stop a loop that asks the
   clock in the system call, where it has no stack to sample. */
#define SPIN(name) OPAQUE void name(int time) { \
    signal(SIGPROF, note_time), setitimer(ITIMER_PROF, &(struct itimerval){{0}, {time / 1000, time % 1000 * 1000}}, NULL); \
    while (time && !is_late) { for (int i = 0; i < 50; i++) work++; step(); } }
SPIN(unroll_loops)
SPIN(sink_loads)
SPIN(hoist_calls)

OPAQUE void clone_blocks(void) {
  for (int i = 0; i < 200; i++) {
    volatile char *block = malloc(1 << 20);
    for (int at = 0; at < 1 << 20; at += 64) block[at] = 1;
  }
}

int main(int count, char **words) {
  FILE *file = count > 3 ? fopen(words[1], "r") : NULL;
  if (!file || (fread(source, 1, sizeof source - 1, file), fclose(file))) return 1;
  if (BUG("tan")) abort();
  if (BUG("min")) return fprintf(stderr, "%s:1:1: error: use of undeclared identifier 'min'\n", words[1]), 1;
  if (BUG("max")) fprintf(stderr, "%s:1:1: warning: implicit truncation of vector type\n", words[1]);
  if (BUG("ddx")) unroll_loops(1e9);
  if (BUG("ddy")) sink_loads(1e9);
  /* This one is only slow, by half a second for each use. */
  int time = 0;
  for (char *at = source; BUG("lit") && (at = strstr(at, "lit")); at++) time += 500;
  if (BUG("sin")) time += 200;
  hoist_calls(time);
  if (BUG("any")) usleep(200000);
  if (BUG("exp")) clone_blocks();
  file = fopen(words[count - 1], "w");
  fputs("define void @main() {\n", file);
  for (char *at = source; (at = strchr(at, ';')); at++) fputs("  %a = fadd float 1.0, 1.0\n", file);
  for (int i = 0; BUG("pow") && i < 40; i++) fputs("  %m = fmul float 1.0, 1.0\n", file);
  if (BUG("log")) fprintf(file, "  %%p = add i64 0, %lu\n", (unsigned long)&count);
  fputs("  ret void\n}\n", file);
  if (BUG("dot")) fprintf(file, "!0 = !{!\"%s\"}\n", getcwd(NULL, 0));
  return 0;
}
