/* Rows packed into a few bytes each. They move to an unnamed file in $TMPDIR once they outgrow a
 * few MiB, or stay in memory if no such file can be made. A finished store never changes, and each
 * cursor on it is independent. */
#ifndef TRACES_STORE_H
#define TRACES_STORE_H

#include <stdio.h>

#include "traces/row.h"
#include "traces/text/value.h"

typedef VECTOR(unsigned char) Bytes;

/* Start with `{.arena = arena}`. */
typedef struct {
    Arena *arena;
    FILE *file; /* holds the first `file_bytes`, and `memory` the rest */
    int64_t file_bytes;
    Bytes memory;
    bool file_refused;
    int64_t rows, longest_row_bytes;
    int64_t last_id, last_arrival_ns; /* rows hold differences from these */
} Store;

bool store_add(Store *store, const Row *row, KvsimError *error);

/* Where a row starts, and what is needed to read on from there. Zero is the first row. */
typedef struct {
    int64_t offset;
    int64_t last_id, last_arrival_ns;
} StorePlace;

/* Start with `{.arena = arena, .store = store}`. `place` may be set to one that it held before. */
typedef struct {
    Arena *arena;
    const Store *store;
    StorePlace place;
    Bytes window; /* of the file */
    int64_t window_offset;
    Ids ids;
} StoreCursor;

/* The row's ids last until the next call. */
KvsimNext store_next(StoreCursor *cursor, Row *row, KvsimError *error);
/* Reads the whole file into the cursor, so that it can jump about quickly. */
bool store_load_all(StoreCursor *cursor, KvsimError *error);

#endif
