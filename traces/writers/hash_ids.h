/* A prompt's identity as chained ids, one for each block of a fixed size, as Mooncake has them. Two
 * prompts get the same id exactly where they share everything up to that block's last token. */
#ifndef TRACES_WRITERS_HASH_IDS_H
#define TRACES_WRITERS_HASH_IDS_H

#include "traces/writers/sink.h"

/* Whether the request's segments are such blocks already, if perhaps too few. */
bool segments_are_blocks(const KvsimRequest *request, int32_t block_size);

/* Writes the ids with a separator between them. They are below 2^53, which any JSON reader holds
 * exactly. `row` must differ between requests: it names the blocks that no segment covers. */
void hash_ids_write(Sink *sink, const KvsimRequest *request, int32_t block_size, int64_t row,
                    const char *separator);

/* Writes the segments' own ids in the same way. */
void segment_ids_write(Sink *sink, const KvsimRequest *request, const char *separator);

#endif
