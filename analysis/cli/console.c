#include "analysis/cli/console.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "sim/base/numbers.h"

enum {
    BAR_COLUMNS = 30,
    LONGEST_SHOWN_S = 100 * 3600 - 1,
    OPENING_BYTES = 60 /* of a sentence: enough to know it by, and short of where it wraps */
};

static const double FIRST_DRAWN_AFTER_S = 0.5;
static const double REDRAWN_AFTER_S = 0.1;

typedef struct {
    double started_s, next_drawn_s;
} Bar;

static atomic_bool bar_is_shown;

static bool is_terminal(FILE *stream)
{
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && (kind == NULL || strcmp(kind, "dumb") != 0);
}

Page console_page(Arena *arena, FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR");
    return page_of(arena, is_terminal(stream) && (no_colour == NULL || no_colour[0] == '\0'));
}

bool console_print(const char *text, KvsimError *error)
{
    return (fputs(text, stdout) >= 0 && fflush(stdout) == 0) ||
           FAIL_AS(error, KVSIM_IO_ERROR, "cannot write standard output: %s", strerror(errno));
}

/* A log gets one line for each message, and a terminal gets it wrapped. */
static void print_message(Arena *arena, Style style, const char *kind, const char *sentence)
{
    Page page = console_page(arena, stderr);
    if (is_terminal(stderr)) {
        page_styled(&page, style, "%s: %s", kind, sentence);
    } else {
        text_add(&page.text, "%s: %s\n", kind, terminal_safe(arena, sentence));
    }
    fputs(text_string(&page.text), stderr);
}

void console_note(Arena *arena, const char *sentence)
{
    print_message(arena, STYLE_PLAIN, "note", sentence);
}

void console_warn(Arena *arena, const char *sentence, const char *printed)
{
    const char *opening = text_format(arena, "%.*s", OPENING_BYTES, sentence);
    if (!is_terminal(stdout) || !is_terminal(stderr) || strstr(printed, opening) == NULL) {
        print_message(arena, STYLE_WARNING, "warning", sentence);
    }
}

static double clock_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + ns_to_s(now.tv_nsec);
}

static void draw_bar(void *context, double done)
{
    Bar *bar = context;
    const double now_s = clock_s();
    if (now_s < bar->next_drawn_s || !(done > 0 && done <= 1)) {
        return;
    }
    bar->next_drawn_s = now_s + REDRAWN_AFTER_S;
    char cells[BAR_COLUMNS + 1] = {0};
    memset(cells, '.', BAR_COLUMNS);
    memset(cells, '#', (size_t)(done * BAR_COLUMNS));
    const long left_s =
        (long)MIN((now_s - bar->started_s) * (1 - done) / done + 1, LONGEST_SHOWN_S);
    bar_is_shown = true;
    fprintf(stderr, "\r[%s] %3.0f%%  %ld:%02ld left\x1b[K", cells, 100 * done, left_s / 60,
            left_s % 60);
}

Progress console_progress(Arena *arena)
{
    if (!is_terminal(stderr)) {
        return (Progress){0};
    }
    Bar *bar = ARENA_NEW(arena, Bar);
    bar->started_s = clock_s();
    bar->next_drawn_s = bar->started_s + FIRST_DRAWN_AFTER_S;
    return (Progress){bar, draw_bar};
}

void console_clear_progress(void)
{
    static const char clear_line[] = "\r\x1b[K";
    if (atomic_exchange(&bar_is_shown, false)) {
        const ssize_t written = write(STDERR_FILENO, clear_line, sizeof clear_line - 1);
        (void)written; /* there is nowhere left to report a failure */
    }
}
