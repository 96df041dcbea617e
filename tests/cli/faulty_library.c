/* A library with as much of DXC's interface as a compilation needs, and with faults on request.
 * It crashes on a shader with `ddx` in it and hangs on one with `ddy`. It appends its process and a
 * letter to the file $DIARY when it is loaded (L), compiles (c), crashes (X), and while it hangs (H).
 * With OLD_ABI, its tables have the two destructors of DXC's older builds for Linux. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

static int nothing(void) { return 0; }
static int no_interface(void) { return 0x80004002; }
#ifdef OLD_ABI
#define IUNKNOWN no_interface, nothing, nothing, nothing, nothing
#else
#define IUNKNOWN no_interface, nothing, nothing
#endif

static void record(const char *letter) {
    FILE *diary = fopen(getenv("DIARY"), "a");
    fprintf(diary, "%d %s\n", getpid(), letter);
    fclose(diary);
}
__attribute__((constructor)) static void loaded(void) { record("L"); }

typedef struct { void **table; } Object;

static char text[1 << 16];
static char *blob_pointer(void) { return text; }
static size_t blob_size(void) { return strlen(text); }
static Object blob = {(void *[]){IUNKNOWN, blob_pointer, blob_size}};

static int read_file(Object *self, wchar_t *name, void *encoding, Object **out) {
    char path[4096];
    snprintf(path, sizeof path, "%ls", name);
    FILE *file = fopen(path, "r");
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    *out = &blob;
    return fclose(file);
}
static int give_blob(Object *self, Object **out) { return *out = &blob, 0; }
static Object utilities = {(void *[]){IUNKNOWN, 0, 0, read_file, 0, 0, 0, give_blob}};

static int status(Object *self, int *out) { return *out = 0; }
static Object result = {(void *[]){IUNKNOWN, status, give_blob, no_interface}};

static int compile(Object *self, Object *source, void *name, void *entry, void *profile, void *args,
                   unsigned count, void *defines, unsigned define_count, void *includes, Object **out) {
    if (strstr(text, "ddx")) {
        record("X");
        *(volatile int *)0 = 0;
    }
    while (strstr(text, "ddy")) {
        record("H");
        usleep(20000);
    }
    record("c");
    return *out = &result, 0;
}
static Object compiler = {(void *[]){IUNKNOWN, compile}};

static int get_version(Object *self, unsigned *major, unsigned *minor) { return *major = *minor = 1, 0; }
static Object version = {(void *[]){IUNKNOWN, get_version}};

/* The first word of an interface's identifier tells it from the others. */
int DxcCreateInstance(void *class, unsigned *interface, Object **out) {
    *out = *interface == 0xe5204dc7 ? &utilities : *interface == 0x8c210bf3 ? &compiler : &version;
    return 0;
}
