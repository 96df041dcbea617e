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

#ifndef BUGS
#define BUGS "sin cos tan exp log dot min max"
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
  return 0;
}
