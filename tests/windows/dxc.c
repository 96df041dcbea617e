/* A small dxc.exe for the tests, since Microsoft's is in no package. It hands its arguments to the
 * dxcompiler.dll beside it, and ends with the statuses and the crash message of the real program. */
#include <stdio.h>
#include <windows.h>

typedef struct { const void *start; SIZE_T size; UINT code_page; } DxcBuffer;

/* The interfaces of dxcapi.h, down to the last method that is used. */
typedef struct Blob {
    struct { void *unknown[3]; char *(*pointer)(struct Blob *); SIZE_T (*size)(struct Blob *); } *does;
} Blob;
typedef struct Result {
    struct {
        void *unknown[3];
        HRESULT (*status)(struct Result *, HRESULT *);
        HRESULT (*object)(struct Result *, Blob **);
        HRESULT (*errors)(struct Result *, Blob **);
    } *does;
} Result;
typedef struct Compiler {
    struct {
        void *unknown[3];
        HRESULT (*compile)(struct Compiler *, DxcBuffer *, wchar_t **, UINT, void *, GUID *, Result **);
    } *does;
} Compiler;
typedef struct Utils {
    struct {
        void *earlier[7];
        HRESULT (*load_file)(struct Utils *, wchar_t *, UINT *, Blob **);
        void *create_stream;
        HRESULT (*create_include_handler)(struct Utils *, void **);
    } *does;
} Utils;

static GUID *guid(const wchar_t *text) {
    GUID *parsed = malloc(sizeof *parsed);
    IIDFromString(text, parsed);
    return parsed;
}

static void *create(const wchar_t *class, const wchar_t *kind) {
    typedef HRESULT Factory(GUID *, GUID *, void **);
    void *object = NULL;
    Factory *factory = (Factory *)GetProcAddress(LoadLibraryW(L"dxcompiler.dll"), "DxcCreateInstance");
    factory(guid(class), guid(kind), &object);
    return object;
}

static LONG WINAPI crashed(EXCEPTION_POINTERS *details) {
    EXCEPTION_RECORD *exception = details->ExceptionRecord;
    if (exception->ExceptionCode == EXCEPTION_ACCESS_VIOLATION) {
        fprintf(stderr, "Internal compiler error: access violation. Attempted to read from address 0x%p\n",
                (void *)exception->ExceptionInformation[1]);
        fflush(stderr);
    }
    return EXCEPTION_EXECUTE_HANDLER;
}

int wmain(int argc, wchar_t **argv) {
    SetUnhandledExceptionFilter(crashed);
    Utils *utils = create(L"{6245d6af-66e0-48fd-80b4-4d271796748c}", L"{4605c4cb-2019-492a-ada4-65f20bb7d67f}");
    Compiler *compiler = create(L"{73e22d93-e6ce-47f3-b5bf-f0664f39c1b0}", L"{228b4687-5a6a-4730-900c-9702b2203f54}");

    Blob *source = NULL, *blob = NULL;
    wchar_t *output = NULL;
    for (int at = 1; at < argc; at++) {
        if (!wcscmp(argv[at - 1] + 1, L"Fo") || !wcscmp(argv[at - 1] + 1, L"Fi"))
            output = argv[at];
        else if (wcsstr(argv[at], L".hlsl") || wcsstr(argv[at], L".usf"))
            utils->does->load_file(utils, argv[at], NULL, &source);
    }
    if (!source) {
        fputs("no input\n", stderr);
        return 1;
    }

    void *includes;
    Result *result;
    HRESULT status;
    DxcBuffer text = {source->does->pointer(source), source->does->size(source), 0};
    utils->does->create_include_handler(utils, &includes);
    status = compiler->does->compile(compiler, &text, argv + 1, argc - 1, includes,
                                     guid(L"{58346cda-dde7-4497-9461-6f87af5e0659}"), &result);
    if (FAILED(status)) {
        fprintf(stderr, "dxc failed : error code 0x%08lx.\n", status);
        return 1;
    }
    result->does->status(result, &status);
    if (SUCCEEDED(result->does->errors(result, &blob)) && blob)
        fprintf(stderr, "%.*s", (int)blob->does->size(blob), blob->does->pointer(blob));
    if (SUCCEEDED(status) && output && SUCCEEDED(result->does->object(result, &blob)))
        fwrite(blob->does->pointer(blob), 1, blob->does->size(blob), _wfopen(output, L"wb"));
    return status;
}
