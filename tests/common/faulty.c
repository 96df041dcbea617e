/* A compiler with several silent bugs. A word of the input sets each one off, and the earlier in
   main() hides the later. -D chooses which of them a build has. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char source[4096];
static char *volatile nowhere;
static volatile size_t length = 64;

void lower_calls(void) { *nowhere = 1; }
void parse_types(void) { *nowhere = 2; }
void copy_names(void) { memcpy(nowhere, source, length); }
void copy_types(void) { memcpy(nowhere, source, length); }
void fold_loads(void) { abort(); }
void fold_stores(void) { abort(); }
void leak_block(void) { nowhere = malloc(length), nowhere = NULL; }
void overrun_block(void) { nowhere = malloc(length), nowhere[length] = 1; }

/* Two bugs that fault in one helper, and two that do so one call further down. */
#define OPAQUE __attribute__((noipa))
OPAQUE int type_of(char *value) { return *value; }
OPAQUE int width_of(char *value) { return type_of(value) * 8; }
OPAQUE void sink_loads(void) { length = type_of(nowhere); }
OPAQUE void sink_stores(void) { length = type_of(nowhere) + 1; }
OPAQUE void widen_loads(void) { length = width_of(nowhere); }
OPAQUE void widen_stores(void) { length = width_of(nowhere) + 1; }

/* Two endless recursions through one helper. The input's length moves where the stack runs out. */
OPAQUE void visit(void (*next)(void)) { char name[40]; snprintf(name, sizeof name, "%zu", length), next(), length++; }
OPAQUE void inline_calls(void) { visit(inline_calls), length++; }
OPAQUE void unroll_loops(void) { visit(unroll_loops), length++; }

/* One bug in a function that calls itself as often as the input has brackets. */
OPAQUE void walk(char *from) { char *next = strchr(from, '('); next ? walk(next + 1) : (void)(*nowhere = 3), length++; }

#ifndef BUGS
#define BUGS "sin cos tan exp log dot min max any all mul pow ddx ddy lit"
#endif
#define BUG(word, function) if (strstr(BUGS, word) && strstr(source, word)) function()

int main(int count, char **words) {
  FILE *file = count > 1 ? fopen(words[1], "r") : NULL;
  if (!file || (fread(source, 1, sizeof source - 1, file), fclose(file))) return 1;
  BUG("sin", lower_calls);
  BUG("cos", parse_types);
  BUG("tan", copy_names);
  BUG("exp", copy_types);
  BUG("log", fold_loads);
  BUG("dot", fold_stores);
  BUG("min", leak_block);
  BUG("max", overrun_block);
  BUG("any", sink_loads);
  BUG("all", sink_stores);
  BUG("mul", widen_loads);
  BUG("pow", widen_stores);
  nowhere = __builtin_alloca(16 * strlen(source)), nowhere = NULL;
  BUG("ddx", inline_calls);
  BUG("ddy", unroll_loops);
  if (strstr(source, "lit")) walk(source);
  return 0;
}
