/* Loads a trace from a file, a folder or memory. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "traces/reading/conclude.h"
#include "traces/reading/detect.h"
#include "traces/reading/records.h"

typedef VECTOR(const char *) Paths;

static bool start_reader(Arena *arena, const TraceOptions *options, Reader **made,
                         KvsimError *error)
{
    Arena *scratch = arena_child(arena);
    Reader *reader = *made = ARENA_NEW(scratch, Reader);
    reader->arena = reader->text.arena = scratch;
    reader->trace_arena = arena;
    reader->trace = ARENA_NEW(arena, Trace);
    reader->options = options;
    reader->store.arena = arena_child(arena);
    reader->date_order = options->date_order;
    reader->numbers.mark = options->decimal_mark;
    for (size_t i = 0; i < READER_SCANNERS; i++) {
        reader->scanners[i].arena = scratch;
    }
    const Format *format = &format_native;
    return (options->format == NULL || format_named(options->format, &format, error)) &&
           reader_use_format(reader, format, error);
}

/* A title may start with a bracket too. */
static bool starts_json(const char *text)
{
    return text[0] == '{' ||
           (text[0] == '[' && strchr("{[]", text[1 + strspn(text + 1, " \t\r\n")]) != NULL);
}

static bool read_input(Arena *arena, Reader *reader, Input *input, const char *path,
                       KvsimError *error)
{
    reader->record = NULL;
    if (reader->options->threads > 1) {
        input_unpack_ahead(input);
    }
    input_set_mark(input);
    if (!records_skip_filler(input, error)) {
        return false;
    }
    if (input->at == input->end) {
        return reader->in_folder || FAIL(error, "line 1: the file is empty");
    }
    const bool json = starts_json(input->at);
    input_back_to_mark(input); /* a header may start with an empty cell, or with '#' */
    const bool read =
        (json ? records_read_json : records_read_csv)(arena, reader, input, path, error);
    reader->file_number += reader->next_id > 0;
    return read;
}

static bool named(const char *name, bool done, KvsimError *error)
{
    if (!done) {
        error_prefix(error, "%s", name);
    }
    return done;
}

static const char *shown_name(Arena *arena, const char *path)
{
    const Value name = value_of_text(strcmp(path, "-") == 0 ? "standard input" : path);
    return value_printable(arena, &name, name.length);
}

static bool read_file(Reader *reader, const char *path, KvsimError *error)
{
    Arena *arena = arena_child(reader->arena);
    Input input;
    reader->file_name = shown_name(reader->arena, path);
    const bool read =
        input_open(arena, path, &input, error) &&
        read_input(arena, reader, &input, strcmp(path, "-") != 0 ? path : NULL, error);
    arena_destroy(arena);
    return named(reader->file_name, read, error);
}

static bool is_trace_name(const char *name)
{
    static const char *const endings[] = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".gz"};
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; i < COUNT_OF(endings) && ending != NULL && name[0] != '.'; i++) {
        if (strcasecmp(ending, endings[i]) == 0) {
            return true;
        }
    }
    return false;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void close_folder(void *folder)
{
    closedir(folder);
}

static bool list_folder(Arena *arena, const char *path, Paths *paths, KvsimError *error)
{
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return FAIL_AS(error, KVSIM_IO_ERROR, "cannot open: %s", strerror(errno));
    }
    arena_defer(arena, close_folder, folder);
    for (const struct dirent *entry = NULL; (entry = readdir(folder)) != NULL;) {
        if (is_trace_name(entry->d_name)) {
            VECTOR_PUSH(arena, paths, text_format(arena, "%s/%s", path, entry->d_name));
        }
    }
    if (paths->count == 0) {
        return FAIL(error, "this folder has no .json, .jsonl, .ndjson, .csv, .tsv or .gz file");
    }
    qsort(paths->items, paths->count, sizeof *paths->items, compare_paths);
    return true;
}

static bool read_path(Reader *reader, const char *path, const char *name, KvsimError *error)
{
    struct stat status;
    reader->in_folder =
        strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (!reader->in_folder) {
        return read_file(reader, path, error);
    }
    Paths paths = {0};
    bool good = named(name, list_folder(reader->arena, path, &paths, error), error);
    for (size_t i = 0; good && i < paths.count; i++) {
        good = read_file(reader, paths.items[i], error);
    }
    return good;
}

/* Concludes the trace if it was read, and lets the reader go either way. */
static bool finish(Reader *reader, const char *name, bool read, Trace **trace, KvsimError *error)
{
    if (read && reader->first_ambiguous_date != NULL && reader->date_order == TRACE_DATES_AUTO) {
        read = FAIL(error, "%s", reader->first_ambiguous_date);
    }
    const bool done = read && named(name, conclude_trace(reader, error), error);
    *trace = done ? reader->trace : NULL;
    arena_destroy(reader->arena);
    return done;
}

bool trace_load(Arena *arena, const char *path, const TraceOptions *options, Trace **trace,
                KvsimError *error)
{
    Reader *reader = NULL;
    const char *name = shown_name(arena, path);
    const bool read =
        start_reader(arena, options, &reader, error) && read_path(reader, path, name, error);
    return finish(reader, name, read, trace, error);
}

bool trace_load_bytes(Arena *arena, const char *name, const void *bytes, size_t length,
                      const TraceOptions *options, Trace **trace, KvsimError *error)
{
    Reader *reader = NULL;
    Input input;
    bool read = start_reader(arena, options, &reader, error);
    reader->file_name = name;
    read = read && named(name,
                         input_open_bytes(reader->arena, bytes, length, &input, error) &&
                             read_input(reader->arena, reader, &input, NULL, error),
                         error);
    return finish(reader, name, read, trace, error);
}
