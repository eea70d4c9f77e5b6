#include "tests/support/testing.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sim/base/text.h"

int arena_setup(void **state)
{
    *state = arena_create();
    return *state == NULL;
}

int arena_teardown(void **state)
{
    arena_destroy(*state);
    return 0;
}

void check_near(double actual, double expected, double tolerance, const char *name,
                const char *file, int line)
{
    if (!(fabs(actual - expected) <= tolerance)) {
        print_error("%s is %.10g, not %.10g within %g\n", name, actual, expected, tolerance);
        _fail(file, line);
    }
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (text == NULL || strstr(text, part) == NULL) {
        print_error("\"%s\" is not in:\n%s\n", part, text != NULL ? text : "(null)");
        _fail(file, line);
    }
}

const char *shared_data(Arena *arena, const char *name)
{
    const char *path = text_format(arena, "../shared/data/%s", name);
    if (access(path, R_OK) != 0) {
        skip();
    }
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void *folder)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *temporary_path(Arena *arena, const char *name)
{
    const char *root = getenv("TMPDIR");
    char *folder = text_format(arena, "%s/kvsim-test-XXXXXX", root != NULL ? root : "/tmp");
    assert_non_null(mkdtemp(folder));
    arena_defer(arena, remove_folder, folder);
    return text_format(arena, "%s/%s", folder, name);
}

const char *temporary_file(Arena *arena, const char *name, const char *content)
{
    const char *path = temporary_path(arena, name);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    fputs(content, file);
    assert_int_equal(fclose(file), 0);
    return path;
}

char *read_whole_file(Arena *arena, const char *path)
{
    FILE *file = fopen(path, "rb");
    if (file == NULL) {
        fail_msg("cannot open %s", path);
    }
    Text text = {.arena = arena};
    char chunk[4096];
    size_t length = 0;
    do {
        length = fread(chunk, 1, sizeof chunk, file);
        text_add_bytes(&text, chunk, length);
    } while (length > 0);
    fclose(file);
    return text.bytes;
}

const char *with_quotes(Arena *arena, const char *text)
{
    char *copy = text_copy(arena, text, strlen(text));
    for (char *quote = copy; (quote = strchr(quote, '\'')) != NULL;) {
        *quote = '"';
    }
    return copy;
}
