// Preloaded into a compiler, for three jobs.
//
// Where the compiler first opens the file named by SHADERBUG_PAUSE_AT, this stops and serves
// fork.rs over the socket that came as stdin: each request forks a copy, which goes on to open the
// file and compile whatever it then holds.
//
// It spares the copies of Slang the teardown of its built-ins, which takes longer than a small shader.
//
// Before each C++ `throw`, it raises a harmless signal, at which trace.rs can take the stack.
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READY = 1, THREADED, UNSHAREABLE, FORKED, ENDED };
enum { MAX_FILES = 16, FIRST_SPARE_DESCRIPTOR = 200 };

// A file that was open at the pause. Each copy opens it anew, so as not to share its position.
struct file {
  int descriptor, flags;
  off_t position;
  char path[PATH_MAX];
};

static char pause_at[PATH_MAX];
static int channel = -1;
static struct file files[MAX_FILES];
static int file_count;

// Hides us from the compiler and from whatever it runs.
__attribute__((constructor)) static void take_over_stdin(void) {
  const char *path = getenv("SHADERBUG_PAUSE_AT"), *preload = getenv("LD_PRELOAD");
  if (!path || !preload || strlen(path) >= sizeof pause_at) return;
  strcpy(pause_at, path);
  const char *others = strchr(preload, ':');
  others ? setenv("LD_PRELOAD", others + 1, 1) : unsetenv("LD_PRELOAD");
  unsetenv("SHADERBUG_PAUSE_AT");
  int socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, FIRST_SPARE_DESCRIPTOR);
  close(STDIN_FILENO);
  open("/dev/null", O_RDONLY);
  channel = socket;
}

static void say(int socket, int kind, int first, int second) {
  int message[] = {kind, first, second};
  if (write(socket, message, sizeof message) != sizeof message) _exit(1);
}

static void hear(int socket, void *into, ssize_t size) {
  ssize_t count;
  do count = read(socket, into, size);
  while (count < 0 && errno == EINTR);
  if (count != size) _exit(1);
}

static int is_threaded(void) {
  struct stat tasks;
  return stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink > 3;
}

// Fails if the compiler has already written to one of its files: a copy would lack those bytes.
static int list_open_files(void) {
  DIR *list = opendir("/proc/self/fd");
  int is_fine = list != NULL;
  for (struct dirent *entry; is_fine && (entry = readdir(list));) {
    int descriptor = atoi(entry->d_name);
    struct stat status;
    if (descriptor <= STDERR_FILENO || fstat(descriptor, &status) || !S_ISREG(status.st_mode)) continue;
    int flags = fcntl(descriptor, F_GETFL);
    is_fine = file_count < MAX_FILES && ((flags & O_ACCMODE) == O_RDONLY || status.st_size == 0);
    if (!is_fine) break;
    struct file *file = &files[file_count++];
    file->descriptor = descriptor;
    file->flags = (flags & O_ACCMODE) == O_RDONLY ? flags : flags | O_CREAT | O_TRUNC;
    file->position = lseek(descriptor, 0, SEEK_CUR);
    is_fine = readlinkat(dirfd(list), entry->d_name, file->path, sizeof file->path - 1) > 0;
  }
  if (list) closedir(list);
  return is_fine;
}

static void reopen(int descriptor, const char *path, int flags) {
  int fresh = open(path, flags, 0666);
  if (fresh < 0 || dup2(fresh, descriptor) < 0) _exit(1);
  close(fresh);
}

// The request holds the id of a thread of shaderbug's, then its descriptors for stdout and stderr.
static void become_copy(int socket, const int request[3]) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", request[0], request[stream]);
    reopen(stream, path, O_WRONLY);
  }
  for (struct file *file = files; file < files + file_count; file++) {
    reopen(file->descriptor, file->path, file->flags);
    lseek(file->descriptor, file->position, SEEK_SET);
  }
  int go[3];
  say(socket, FORKED, getpid(), 0);
  hear(socket, go, sizeof go);
  close(socket);
}

static int microseconds(struct rusage used) {
  long long total = (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000LL +
                    used.ru_utime.tv_usec + used.ru_stime.tv_usec;
  return total < INT_MAX ? (int)total : INT_MAX;
}

// Returns only in a copy.
static void serve(int socket) {
  int state = is_threaded() ? THREADED : list_open_files() ? READY : UNSHAREABLE;
  say(socket, state, 0, 0);
  while (state == READY) {
    int request[3], status;
    struct rusage used;
    hear(socket, request, sizeof request);
    // The go-ahead for a copy that was killed before it could read it.
    if (request[0] == 0) continue;
    pid_t copy = fork();
    if (copy < 0) break;
    if (copy == 0) {
      become_copy(socket, request);
      return;
    }
    while (wait4(copy, &status, 0, &used) < 0)
      if (errno != EINTR) _exit(1);
    say(socket, ENDED, status, microseconds(used));
  }
  _exit(1);
}

static void before_opening(int folder, const char *path) {
  if (channel < 0 || !path || strcmp(basename(path), basename(pause_at))) return;
  struct stat opened, wanted;
  if (fstatat(folder, path, &opened, 0) || stat(pause_at, &wanted)) return;
  if (opened.st_dev != wanted.st_dev || opened.st_ino != wanted.st_ino) return;
  int socket = channel;
  channel = -1;
  serve(socket);
}

// The C library's own definition of a function that we define too.
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

#define READ_MODE                                                                            \
  va_list rest;                                                                              \
  va_start(rest, flags);                                                                     \
  int mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;  \
  va_end(rest)

#define WRAP_OPENERS(bits)                                        \
  int open##bits(const char *path, int flags, ...) {              \
    READ_MODE;                                                    \
    before_opening(AT_FDCWD, path);                               \
    return REAL(open##bits)(path, flags, mode);                   \
  }                                                               \
  int __open##bits##_2(const char *path, int flags) {             \
    return open##bits(path, flags);                               \
  }                                                               \
  int openat##bits(int folder, const char *path, int flags, ...) { \
    READ_MODE;                                                    \
    before_opening(folder, path);                                 \
    return REAL(openat##bits)(folder, path, flags, mode);         \
  }                                                               \
  FILE *fopen##bits(const char *path, const char *mode) {         \
    before_opening(AT_FDCWD, path);                               \
    return REAL(fopen##bits)(path, mode);                         \
  }

WRAP_OPENERS()
WRAP_OPENERS(64)

// As REAL, for a function that may be in a library which the compiler loaded later.
#define NEXT(name) ((__typeof__(&name))next(#name, __builtin_return_address(0)))

static void *next(const char *name, void *caller) {
  void *real = dlsym(RTLD_NEXT, name);
  Dl_info its;
  if (!real && dladdr(caller, &its)) real = dlsym(dlopen(its.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
  return real;
}

struct slang_session {
  struct {
    void *query_interface;
    unsigned (*add_reference)(struct slang_session *);
  } *methods;
};

// With one reference too many, the session and its built-ins are never freed piece by piece.
void *spCreateCompileRequest(struct slang_session *session) {
  if (channel >= 0) session->methods->add_reference(session);
  return NEXT(spCreateCompileRequest)(session);
}

void __cxa_throw(void *exception, void *type, void (*destroy)(void *)) {
  __typeof__(&__cxa_throw) real = NEXT(__cxa_throw);
  raise(SIGURG);
  real(exception, type, destroy);
}
