#include "scenarios/parse/files.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RESULT_HEADING_BYTES = 256
};

static void close_descriptor(void *descriptor)
{
    if (*(int *)descriptor > STDIN_FILENO) {
        close(*(int *)descriptor);
    }
}

/* A result names its command near its start. */
static bool is_a_result(const Text *content)
{
    char start[RESULT_HEADING_BYTES];
    snprintf(start, sizeof start, "%.*s", (int)sizeof start - 1, content->bytes);
    return strstr(start, "\"schema\"") != NULL && strstr(start, "\"command\"") != NULL;
}

static bool check_size(const char *path, const Text *content, KvsimError *error)
{
    if (content->length <= LARGEST_DOCUMENT_BYTES) {
        return true;
    }
    if (!is_a_result(content)) {
        return FAIL(error, "%s is over %d MiB, the limit for a JSON document", path,
                    LARGEST_DOCUMENT_BYTES >> 20);
    }
    /* cJSON prints no longer a text, so kvsim has written no longer a result. */
    return content->length <= INT_MAX ||
           FAIL(error, "%s is over 2 GiB, the limit for a result", path);
}

static bool read_all(int descriptor, const char *path, Text *content, KvsimError *error)
{
    char buffer[16384];
    for (;;) {
        const ssize_t length = read(descriptor, buffer, sizeof buffer);
        if (length < 0) {
            return FAIL_AS(error, KVSIM_IO_ERROR, "cannot read %s: %s", path, strerror(errno));
        }
        text_add_bytes(content, buffer, (size_t)length);
        if (!check_size(path, content, error)) {
            return false;
        }
        if (length == 0) {
            return true;
        }
    }
}

bool file_read(Arena *arena, const char *path, Text *content, KvsimError *error)
{
    *content = (Text){.arena = arena};
    Arena *scratch = arena_child(arena);
    int *descriptor = arena_defer(scratch, close_descriptor, ARENA_NEW(scratch, int));
    *descriptor = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    const bool done = *descriptor >= 0 ? read_all(*descriptor, path, content, error)
                                       : FAIL_AS(error, KVSIM_IO_ERROR, "cannot open %s: %s", path,
                                                 strerror(errno));
    arena_destroy(scratch);
    return done;
}

static bool from_utf16(const char *path, const char *encoding, Text *content, KvsimError *error)
{
    char *from = content->bytes;
    size_t from_left = content->length;
    size_t room = 2 * content->length;
    char *converted = ARENA_ARRAY(content->arena, char, room + 1);
    char *to = converted;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        return FAIL(error, "%s is in UTF-16, which this system cannot convert; save it as UTF-8",
                    path);
    }
    iconv(converter, &from, &from_left, &to, &room);
    iconv_close(converter);
    *content = (Text){.arena = content->arena};
    text_add_bytes(content, converted, (size_t)(to - converted));
    return from_left == 0 || FAIL(error, "%s is not valid UTF-16; save it as UTF-8", path);
}

static const char *utf16_encoding(const Text *content)
{
    const unsigned char *start = (const unsigned char *)content->bytes;
    if (content->length < 2) {
        return NULL;
    }
    if ((start[0] == 0xFF && start[1] == 0xFE) || (start[0] != 0 && start[1] == 0)) {
        return "UTF-16LE";
    }
    return (start[0] == 0xFE && start[1] == 0xFF) || (start[0] == 0 && start[1] != 0) ? "UTF-16BE"
                                                                                      : NULL;
}

bool file_read_text(Arena *arena, const char *path, Text *content, KvsimError *error)
{
    if (!file_read(arena, path, content, error)) {
        return false;
    }
    const char *encoding = utf16_encoding(content);
    if (encoding != NULL && !from_utf16(path, encoding, content, error)) {
        return false;
    }
    if (strncmp(text_string(content), "\xEF\xBB\xBF", 3) == 0) {
        content->length -= 3;
        memmove(content->bytes, content->bytes + 3, content->length + 1);
    }
    return true;
}

bool file_read_json(Arena *arena, const char *path, cJSON **document, KvsimError *error)
{
    return file_read_json_list(arena, path, NULL, document, error);
}

bool file_read_json_list(Arena *arena, const char *path, const JsonList *list, cJSON **document,
                         KvsimError *error)
{
    Text content;
    if (!file_read_text(arena, path, &content, error)) {
        return false;
    }
    const char *text = text_string(&content);
    if (strspn(text, " \t\r\n") == content.length) {
        return FAIL(error, "%s is empty", path);
    }
    if (strncmp(text, "\x1F\x8B", 2) == 0) {
        return FAIL(error, "%s is compressed; only traces may be, so run gunzip on it", path);
    }
    const bool parsed =
        (list != NULL && json_list_parse(arena, text, content.length, list, document)) ||
        json_parse(arena, path, text, content.length, document, error);
    arena_free(content.bytes);
    return parsed;
}

const char *path_folder(Arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash == NULL   ? "."
           : slash == path ? "/"
                           : text_copy(arena, path, (size_t)(slash - path));
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

const char *path_join(Arena *arena, const char *folder, const char *path)
{
    if (folder == NULL || path[0] == '/' || strcmp(folder, ".") == 0) {
        return path;
    }
    return text_format(arena, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path);
}

/* The last name is left alone: a link there may be to a blob whose own name says nothing. */
const char *path_absolute(Arena *arena, const char *folder, const char *path)
{
    if (path[0] == '/') {
        return path;
    }
    const char *joined = path_join(arena, folder, path);
    char resolved[PATH_MAX];
    if (realpath(path_folder(arena, joined), resolved) != NULL) {
        return path_join(arena, resolved, path_base(joined));
    }
    return path_join(arena, getcwd(resolved, sizeof resolved), joined);
}

const char *path_of_document(Arena *arena, const char *path)
{
    struct stat status;
    const bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return is_folder ? path_join(arena, path, "config.json") : path;
}

const char *checksum_text(Arena *arena, uint64_t checksum)
{
    return text_format(arena, "%016" PRIx64, checksum);
}
