/* A compiler that goes wrong in the way that its first argument names. */
#include <stdio.h>
#include <string.h>
#include <windows.h>

static int *volatile nowhere;

__attribute__((noinline)) void lower_loads(void) { *nowhere = 1; }
__attribute__((noinline)) void lower_stores(void) { *nowhere = 2; }
__attribute__((noinline)) int recurse(volatile int depth) { return depth < 0 ? 0 : recurse(depth + 1) + depth; }

static volatile int work;
__attribute__((noinline)) void step(void) { for (int count = 0; count < 9; count++) work++; }
__attribute__((noinline)) void unroll_loops(void) { for (;;) for (int count = 0; count < 9; count++) work++, count || (step(), 0); }

static LONG WINAPI exit_quietly(EXCEPTION_POINTERS *exception) { ExitProcess(1); }

/* Runs this program again, and gives its status. */
static int child(const char *arguments, DWORD patience) {
    char path[MAX_PATH], line[64];
    STARTUPINFOA startup = {sizeof startup};
    PROCESS_INFORMATION process;
    DWORD status = 0;
    GetModuleFileNameA(NULL, path, sizeof path);
    snprintf(line, sizeof line, "faulty %s", arguments);
    CreateProcessA(path, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &process);
    WaitForSingleObject(process.hProcess, patience);
    GetExitCodeProcess(process.hProcess, &status);
    return status;
}

int main(int argc, char **argv) {
#define WAY(name) if (!strcmp(argv[1], name))
    WAY("loads") lower_loads();
    WAY("stores") lower_stores();
    WAY("caught") AddVectoredExceptionHandler(0, exit_quietly), lower_loads();
    WAY("driver") return child("stores", INFINITE) != 0;
    WAY("overflow") return recurse(0);
    WAY("spin") unroll_loops();
    WAY("hresult") return E_FAIL;
    WAY("notice") return OutputDebugStringA("hello"), 1;
    WAY("assert") {
        OutputDebugStringA("Error: assert(Width > 0)\nFile:\nC:\\src\\Low.cpp(7)\nFunc:\tlower\n");
        RaiseException(0xE0000001, 0, 0, NULL);
    }
    WAY("hoard") for (int count = 0; count < 64; count++) memset(malloc(16 << 20), 1, 16 << 20), Sleep(30);
    WAY("hoarding-child") child("hoard", INFINITE);
    WAY("hang") child(argv[2], INFINITE);
    if (!strncmp(argv[1], "linger", 6)) Sleep(120000);
    WAY("echo") {
        for (int at = 2; at < argc; at++) printf("[%s]\n", argv[at]);
        printf("V=%s\n", getenv("V"));
        return 3;
    }
    WAY("write") {
        char *path = argv[argc - 1];
        const char *flags[] = {"--log=", "-Fx", "/out:"};
        for (int at = 0; at < 3; at++)
            if (!strncmp(path, flags[at], strlen(flags[at]))) path += strlen(flags[at]);
        FILE *file = fopen(path, "w");
        return !file || fputs("written", file) < 0;
    }
    return 0;
}
