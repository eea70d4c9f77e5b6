/* Reads a stream of bytes on a second thread, ahead of its parser. The parser gets the same bytes,
 * and any error at the same place. */
#ifndef TRACES_TEXT_READ_AHEAD_H
#define TRACES_TEXT_READ_AHEAD_H

#include "sim/base/arena.h"

/* Puts up to `*bytes` in `room`, and sets `*bytes` to how many: 0 only at the end. */
typedef bool ByteReader(void *context, unsigned char *room, size_t *bytes, KvsimError *error);

/* A context for read_ahead_read(), or NULL if there is no thread to be had. From then on, only that
 * thread calls `read`, for `piece_bytes` at a time. `read` must not allocate from an arena. */
void *read_ahead_start(Arena *arena, ByteReader *read, void *context, size_t piece_bytes);
ByteReader read_ahead_read;

#endif
