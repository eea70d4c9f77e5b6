/* Preloaded into the program, to make some of its calls fail. It needs glibc 2.34 or later.
 *
 * KVSIM_FAULT is "KIND FIRST LAST": the calls of that kind are numbered from 1, and those from
 * FIRST to LAST fail. At exit, a last line on standard error gives their count and the blocks
 * leaked.
 *
 *     arena    an allocation by the program itself
 *     json     one by cJSON
 *     gsl      one by GSL
 *     library  one by zlib or the C library
 *     write    a write, close, truncation or rename of a file, or a write to standard output */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Declares `real`, the function that this one stands in for. */
#define FIND_REAL(name)                                                                            \
    static __typeof__(name) *real;                                                                 \
    if (real == NULL) {                                                                            \
        *(void **)&real = dlsym(RTLD_NEXT, #name);                                                 \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved */

static char failing_kind[16];
static long first_failing, last_failing;
static atomic_long calls, live_blocks;

static bool fails(const char *kind, int error_number)
{
    if (strcmp(kind, failing_kind) != 0) {
        return false;
    }
    const long call = ++calls;
    if (call < first_failing || call > last_failing) {
        return false;
    }
    errno = error_number;
    return true;
}

/* ---- Memory ---- */

static bool allocation_fails(const void *caller)
{
    Dl_info place;
    if (failing_kind[0] == '\0' || dladdr(caller, &place) == 0) {
        return false;
    }
    const char *kind = strstr(place.dli_fname, "libcjson") != NULL ? "json"
                       : strstr(place.dli_fname, "libgsl") != NULL ? "gsl"
                       : strstr(place.dli_fname, ".so") != NULL    ? "library"
                                                                   : "arena";
    return fails(kind, ENOMEM);
}

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

void *malloc(size_t bytes)
{
    FIND_REAL(malloc)
    return allocation_fails(__builtin_return_address(0)) ? NULL : counted(real(bytes));
}

void *calloc(size_t count, size_t bytes)
{
    FIND_REAL(calloc)
    return allocation_fails(__builtin_return_address(0)) ? NULL : counted(real(count, bytes));
}

void *realloc(void *block, size_t bytes)
{
    FIND_REAL(realloc)
    if (allocation_fails(__builtin_return_address(0))) {
        return NULL;
    }
    return block == NULL ? counted(real(NULL, bytes)) : real(block, bytes);
}

void free(void *block)
{
    FIND_REAL(free)
    live_blocks -= block != NULL;
    real(block);
}

/* ---- Files. The C library's own calls of write() cannot be replaced, so its streams are. ---- */

static ssize_t stream_read(void *file, char *bytes, size_t count)
{
    return read(fileno(file), bytes, count);
}

/* A disk that fills takes a part of the write. */
static ssize_t stream_write(void *file, const char *bytes, size_t count)
{
    return write(fileno(file), bytes, fails("write", ENOSPC) ? count / 2 : count);
}

static int stream_seek(void *file, off64_t *offset, int whence)
{
    *offset = lseek(fileno(file), *offset, whence);
    return *offset < 0 ? -1 : 0;
}

static int stream_close(void *file)
{
    return fclose(file) != 0 || fails("write", ENOSPC) ? EOF : 0;
}

static FILE *made_fallible(FILE *file, const char *mode)
{
    if (file == NULL || mode[0] == 'r' || strcmp(failing_kind, "write") != 0) {
        return file;
    }
    const cookie_io_functions_t functions = {stream_read, stream_write, stream_seek, stream_close};
    FILE *stream = fopencookie(file, mode, functions);
    stream->_fileno = fileno(file);
    return stream;
}

FILE *fopen(const char *path, const char *mode)
{
    FIND_REAL(fopen)
    return made_fallible(real(path, mode), mode);
}

FILE *fdopen(int descriptor, const char *mode)
{
    FIND_REAL(fdopen)
    return made_fallible(real(descriptor, mode), mode);
}

int ftruncate(int descriptor, off_t length)
{
    FIND_REAL(ftruncate)
    return fails("write", ENOSPC) ? -1 : real(descriptor, length);
}

int rename(const char *from, const char *to)
{
    FIND_REAL(rename)
    return fails("write", ENOSPC) ? -1 : real(from, to);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* ---- Before and after main() ---- */

__attribute__((constructor)) static void start(void)
{
    char *fault = getenv("KVSIM_FAULT");
    if (fault == NULL) {
        abort();
    }
    const size_t kind_length = strcspn(fault, " ");
    first_failing = strtol(fault + kind_length, &fault, 10);
    last_failing = strtol(fault, NULL, 10);
    snprintf(failing_kind, sizeof failing_kind, "%.*s", (int)kind_length, getenv("KVSIM_FAULT"));
    stdout = made_fallible(stdout, "w");
}

__attribute__((destructor)) static void finish(void)
{
    failing_kind[0] = '\0';
    void (*free_the_c_librarys_own)(void) = NULL;
    *(void **)&free_the_c_librarys_own = dlsym(RTLD_NEXT, "__libc_freeres");
    fclose(stdout);
    free_the_c_librarys_own();
    fprintf(stderr, "preload: %ld calls, %ld leaked\n", (long)calls, (long)live_blocks);
}
