/* A window of UTF-8 text that slides over a file, through gzip and UTF-16 where it meets them.
 * A parser reads from `at`; when a record runs into `end`, it asks for more and starts it again. */
#ifndef TRACES_TEXT_INPUT_H
#define TRACES_TEXT_INPUT_H

#include "sim/base/arena.h"

enum {
    INPUT_MAX_RECORD_MIB = 256,
    INPUT_MAX_LOOK_AHEAD_MIB = 16 /* that a reader keeps marked before a record, of that limit */
};

typedef struct {
    const char *at, *end; /* `*end` is a NUL */
    bool ended;           /* nothing lies beyond `end` */
    int64_t line;         /* of `at`, from 1; the parser keeps it */
    const char *mark;     /* of input_set_mark(), or NULL */
    int64_t mark_line;
    struct Decoder *decoder;
} Input;

/* "-" is standard input. Both skip a byte order mark and refuse what is not text. */
bool input_open(Arena *arena, const char *path, Input *input, KvsimError *error);
bool input_open_bytes(Arena *arena, const void *bytes, size_t length, Input *input,
                      KvsimError *error);
/* Leaves the rest of a gzipped file to a second thread to unpack. */
void input_unpack_ahead(Input *input);

/* At least doubles the text that is kept, or reaches the end. The text may move. */
bool input_more(Input *input, KvsimError *error);
/* Makes the window hold `length` bytes from `at`, if the file does. */
bool input_want(Input *input, size_t length, KvsimError *error);
/* Moves to the start of the next line. */
bool input_skip_line(Input *input, KvsimError *error);

/* Keeps the text from here on, for a look ahead. */
static inline void input_set_mark(Input *input)
{
    input->mark = input->at;
    input->mark_line = input->line;
}

static inline void input_back_to_mark(Input *input)
{
    input->at = input->mark;
    input->line = input->mark_line;
    input->mark = NULL;
}

#endif
