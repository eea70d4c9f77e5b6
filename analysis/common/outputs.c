#include "analysis/common/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "scenarios/parse/files.h"

enum {
    NAMES_TO_TRY = 100,
    LINKS_TO_FOLLOW = 40
};

typedef struct Output {
    struct Output *_Atomic next;
    const char *path;              /* as the user gave it */
    const char *place;             /* what the temporary file replaces; NULL if written directly */
    const char *_Atomic temporary; /* NULL once it is gone */
    FILE *stream;
    bool is_standard_output;
} Output;

struct Outputs {
    Arena *arena;
    Output *_Atomic first;
    const char *superseded; /* may be NULL */
};

Outputs *outputs_create(Arena *arena)
{
    Outputs *outputs = ARENA_NEW(arena, Outputs);
    outputs->arena = arena;
    return outputs;
}

static bool fail_to_write(const Output *output, KvsimError *error)
{
    return FAIL_AS(error, KVSIM_IO_ERROR, "cannot write %s: %s",
                   output->is_standard_output ? "standard output" : output->path,
                   strerror(errno != 0 ? errno : EIO));
}

static void discard(void *resource)
{
    Output *output = resource;
    if (output->stream != NULL) {
        fclose(output->stream);
    }
    if (output->temporary != NULL) {
        unlink(output->temporary);
    }
}

static bool is_open_as(const struct stat *file, int descriptor)
{
    struct stat open_file;
    return fstat(descriptor, &open_file) == 0 && open_file.st_dev == file->st_dev &&
           open_file.st_ino == file->st_ino;
}

/* Writing through a link replaces what it points to, which need not exist yet. */
static const char *behind_links(Arena *arena, const char *path)
{
    char target[PATH_MAX];
    for (int i = 0; i < LINKS_TO_FOLLOW; i++) {
        const ssize_t length = readlink(path, target, sizeof target);
        if (length < 0) {
            break;
        }
        path = path_join(arena, path_folder(arena, path), text_copy(arena, target, (size_t)length));
    }
    return path_absolute(arena, NULL, path);
}

static int open_temporary(Arena *arena, Output *output, const struct stat *older)
{
    output->place = behind_links(arena, output->path);
    for (int attempt = 0; attempt < NAMES_TO_TRY; attempt++) {
        const char *name = text_format(arena, "%s/.kvsim-%ld-%d.tmp",
                                       path_folder(arena, output->place), (long)getpid(), attempt);
        const int descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0) {
            output->temporary = name;
            if (older != NULL) {
                fchmod(descriptor, older->st_mode & 0777);
            }
        }
        if (descriptor >= 0 || errno != EEXIST) {
            return descriptor;
        }
    }
    return -1;
}

static int open_descriptor(Arena *arena, Output *output)
{
    struct stat file;
    if (strcmp(output->path, "-") == 0) {
        output->is_standard_output = true;
        return dup(STDOUT_FILENO);
    }
    if (stat(output->path, &file) != 0) {
        return errno == ENOENT ? open_temporary(arena, output, NULL) : -1;
    }
    if (strcmp(output->path, "/dev/null") != 0 && is_open_as(&file, STDOUT_FILENO)) {
        output->is_standard_output = true;
        return dup(STDOUT_FILENO);
    }
    if (is_open_as(&file, STDERR_FILENO)) {
        return dup(STDERR_FILENO);
    }
    if (!S_ISREG(file.st_mode)) {
        return open(output->path, O_WRONLY | O_CLOEXEC);
    }
    return access(output->path, W_OK) == 0 ? open_temporary(arena, output, &file) : -1;
}

static bool share_a_place(const Output *a, const Output *b)
{
    return (a->is_standard_output && b->is_standard_output) ||
           (a->place != NULL && b->place != NULL && strcmp(a->place, b->place) == 0);
}

bool outputs_open(Outputs *outputs, const char *path, FILE **stream, KvsimError *error)
{
    Arena *arena = outputs->arena;
    Output *output = ARENA_NEW(arena, Output);
    output->path = text_copy(arena, path, strlen(path));
    /* The child holds the names, so that they outlive the clean-up that reads them. */
    Arena *names = arena_child(arena);
    arena_defer(arena, discard, output);
    output->next = outputs->first;
    outputs->first = output;

    const int descriptor = open_descriptor(names, output);
    if (descriptor < 0) {
        return fail_to_write(output, error);
    }
    output->stream = fdopen(descriptor, "w");
    if (output->stream == NULL) {
        close(descriptor);
        arena_out_of_memory(arena);
    }
    for (const Output *other = output->next; other != NULL; other = other->next) {
        if (share_a_place(output, other)) {
            return FAIL(error, "two outputs would both go to %s; give each its own file",
                        output->is_standard_output ? "standard output" : path);
        }
    }
    *stream = output->stream;
    return true;
}

bool outputs_write(Outputs *outputs, const char *path, const char *text, KvsimError *error)
{
    FILE *stream = NULL;
    if (!outputs_open(outputs, path, &stream, error)) {
        return false;
    }
    fputs(text, stream);
    return outputs_check(outputs, stream, error);
}

bool outputs_check(const Outputs *outputs, FILE *stream, KvsimError *error)
{
    for (const Output *output = outputs->first; output != NULL; output = output->next) {
        if (output->stream == stream && ferror(stream)) {
            return fail_to_write(output, error);
        }
    }
    return true;
}

bool outputs_use_standard_output(const Outputs *outputs)
{
    const Output *output = outputs->first;
    while (output != NULL && !output->is_standard_output) {
        output = output->next;
    }
    return output != NULL;
}

static bool close_stream(Output *output, KvsimError *error)
{
    FILE *stream = output->stream;
    output->stream = NULL;
    if (stream == NULL) {
        return true;
    }
    const bool failed_before = ferror(stream) != 0;
    return (fclose(stream) == 0 && !failed_before) || fail_to_write(output, error);
}

void outputs_remove_on_commit(Outputs *outputs, const char *path)
{
    outputs->superseded = path;
}

bool outputs_close(Outputs *outputs, KvsimError *error)
{
    for (Output *output = outputs->first; output != NULL; output = output->next) {
        if (!close_stream(output, error)) {
            return false;
        }
    }
    return true;
}

bool outputs_commit(Outputs *outputs, KvsimError *error)
{
    if (!outputs_close(outputs, error)) {
        return false;
    }
    for (Output *output = outputs->first; output != NULL; output = output->next) {
        if (output->temporary != NULL && rename(output->temporary, output->place) != 0) {
            return fail_to_write(output, error);
        }
        output->temporary = NULL;
    }
    if (outputs->superseded != NULL) {
        unlink(outputs->superseded);
    }
    return true;
}

void outputs_abandon(const Outputs *outputs)
{
    for (const Output *output = outputs->first; output != NULL; output = output->next) {
        const char *temporary = output->temporary;
        if (temporary != NULL) {
            unlink(temporary);
        }
    }
}
