/* Feeds one file's records to the reader. `path` is as for a format's `begin`. */
#ifndef TRACES_READING_RECORDS_H
#define TRACES_READING_RECORDS_H

#include "traces/reading/reader.h"
#include "traces/text/input.h"

/* Passes blank lines, comments, code fences and byte order marks. */
bool records_skip_filler(Input *input, KvsimError *error);

/* Objects one after another, on any number of lines, or in arrays. */
bool records_read_json(Arena *arena, Reader *reader, Input *input, const char *path,
                       KvsimError *error);
/* Rows under a header, which may have a title above it. */
bool records_read_csv(Arena *arena, Reader *reader, Input *input, const char *path,
                      KvsimError *error);

#endif
