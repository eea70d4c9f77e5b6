#include "traces/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sim/base/numbers.h"

/* A row is a series of LEB128 numbers: its flags, its arrival and lengths, and then each part that
 * a flag announces. Ids are stored as runs that count upwards. */
enum {
    MEMORY_BYTES = 4 << 20,
    PAGE_BYTES = 64 << 10,
    NUMBER_BYTES = 10,
    FIXED_PART_BYTES = 24 * NUMBER_BYTES
};

enum {
    IS_UNTIMED = 1 << 0,
    ID_KIND_SHIFT = 1, /* two bits */
    HAS_TURN = 1 << 3,
    HAS_OBSERVED = 1 << 4,
    HAS_ID_GAP = 1 << 5,
    HAS_EXTRAS = 1 << 6,
    HAS_PREFIX = 1 << 7,
    IS_FOLLOWER = 1 << 8,
    IS_WAITING = 1 << 9,
    IS_ALONE = 1 << 10,
    IS_WARMUP = 1 << 11,
    HAS_NAMED_REPLICA = 1 << 12,
    IS_RESTART = 1 << 13
};

static inline unsigned char *put(unsigned char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7) {
        *at++ = (unsigned char)(number | 0x80);
    }
    *at = (unsigned char)number;
    return at + 1;
}

/* A difference, which is small whatever its sign. */
static inline unsigned char *put_signed(unsigned char *at, uint64_t number)
{
    return put(at, number << 1 ^ (0 - (number >> 63)));
}

static inline uint64_t get(const unsigned char **at)
{
    uint64_t byte = *(*at)++;
    uint64_t number = byte;
    for (int shift = 7; byte >= 0x80; shift += 7) {
        byte = *(*at)++;
        number += (byte - 1) << shift; /* the 1 takes off the last byte's top bit */
    }
    return number;
}

static inline int64_t get_signed(const unsigned char **at)
{
    const uint64_t number = get(at);
    return (int64_t)(number >> 1 ^ (0 - (number & 1)));
}

static unsigned flags_of(const Store *store, const Row *row)
{
    const bool extras =
        (row->max_tokens | row->priority | (row->replica + 1)) != 0 ||
        (row->adapter | (uint64_t)row->day_first_ns | row->name | row->waits_for) != 0;
    return !row->timed * IS_UNTIMED | (unsigned)row->id_kind << ID_KIND_SHIFT |
           (row->session != 0 || row->think_ns != 0) * HAS_TURN | row->has_observed * HAS_OBSERVED |
           (row->id != store->last_id + 1) * HAS_ID_GAP | extras * HAS_EXTRAS |
           (row->prefix_tokens != 0) * HAS_PREFIX | row->follows * IS_FOLLOWER |
           row->waits * IS_WAITING | row->stands_alone * IS_ALONE | row->warmup * IS_WARMUP |
           row->named_replica * HAS_NAMED_REPLICA | row->restarts * IS_RESTART;
}

static unsigned char *put_ids(unsigned char *at, const Row *row)
{
    at = put(put(at, row->hash_block_size), row->id_count);
    uint64_t next = 0;
    for (size_t i = 0; i < row->id_count;) {
        const size_t first = i;
        at = put_signed(at, row->ids[i] - next);
        for (next = row->ids[i++] + 1; i < row->id_count && row->ids[i] == next; i++) {
            next++;
        }
        at = put(at, i - first);
    }
    return at;
}

static const unsigned char *get_ids(StoreCursor *cursor, const unsigned char *at, Row *row)
{
    row->hash_block_size = (int32_t)get(&at);
    row->id_count = get(&at);
    VECTOR_RESERVE(cursor->arena, &cursor->ids, row->id_count);
    uint64_t *id = cursor->ids.items;
    row->ids = id;
    for (uint64_t next = 0; id < row->ids + row->id_count;) {
        next += (uint64_t)get_signed(&at);
        for (uint64_t run = get(&at); run > 0; run--) {
            *id++ = next++;
        }
    }
    return at;
}

static unsigned char *put_parts(unsigned char *at, const Row *row, unsigned flags)
{
    if (flags & HAS_TURN) {
        at = put(put(at, row->session), row->think_ns);
    }
    if (flags & HAS_PREFIX) {
        at = put(put(at, row->prefix_id), row->prefix_tokens);
    }
    if (flags & HAS_OBSERVED) {
        at = put_signed(put_signed(at, row->observed.queue_delay_ns), row->observed.ttft_ns);
        at = put_signed(put_signed(at, row->observed.latency_ns), row->observed.cached_tokens);
    }
    if (flags & HAS_EXTRAS) {
        at = put_signed(put_signed(put(at, row->max_tokens), row->priority), row->replica);
        at = put_signed(put(at, row->adapter), row->day_first_ns);
        at = put(put(at, row->name), row->waits_for);
    }
    return row->id_kind != ROW_NO_IDS ? put_ids(at, row) : at;
}

static const unsigned char *get_parts(StoreCursor *cursor, const unsigned char *at, Row *row,
                                      unsigned flags)
{
    row->id_kind = (RowIds)(flags >> ID_KIND_SHIFT & 3);
    row->has_observed = flags & HAS_OBSERVED;
    row->follows = flags & IS_FOLLOWER;
    row->waits = flags & IS_WAITING;
    row->stands_alone = flags & IS_ALONE;
    row->restarts = flags & IS_RESTART;
    row->warmup = flags & IS_WARMUP;
    row->named_replica = flags & HAS_NAMED_REPLICA;
    if (flags & HAS_TURN) {
        row->session = get(&at);
        row->think_ns = (int64_t)get(&at);
    }
    if (flags & HAS_PREFIX) {
        row->prefix_id = get(&at);
        row->prefix_tokens = (int32_t)get(&at);
    }
    if (flags & HAS_OBSERVED) {
        row->observed.queue_delay_ns = get_signed(&at);
        row->observed.ttft_ns = get_signed(&at);
        row->observed.latency_ns = get_signed(&at);
        row->observed.cached_tokens = (int32_t)get_signed(&at);
    }
    if (flags & HAS_EXTRAS) {
        row->max_tokens = (int32_t)get(&at);
        row->priority = (int32_t)get_signed(&at);
        row->replica = (int32_t)get_signed(&at);
        row->adapter = get(&at);
        row->day_first_ns = get_signed(&at);
        row->name = get(&at);
        row->waits_for = get(&at);
    }
    return row->id_kind != ROW_NO_IDS ? get_ids(cursor, at, row) : at;
}

static void close_file(void *file)
{
    fclose(file);
}

static void open_file(Store *store)
{
    const char *folder = getenv("TMPDIR");
    char *path = text_format(store->arena, "%s/kvsim-XXXXXX",
                             folder != NULL && folder[0] != '\0' ? folder : "/tmp");
    const int descriptor = mkstemp(path);
    if (descriptor >= 0) {
        unlink(path);
        store->file = fdopen(descriptor, "wb");
        if (store->file == NULL) {
            close(descriptor);
        }
        arena_defer(store->arena, close_file, store->file);
    }
    store->file_refused = store->file == NULL;
}

static bool spill(Store *store, KvsimError *error)
{
    if (store->file == NULL) {
        open_file(store);
    }
    if (store->file_refused) {
        return true;
    }
    const size_t bytes = store->memory.count;
    if (fwrite(store->memory.items, bytes, 1, store->file) != 1 || fflush(store->file) != 0) {
        return FAIL_AS(error, KVSIM_IO_ERROR,
                       "cannot write a temporary file: %s; set TMPDIR to a folder with room",
                       strerror(errno));
    }
    store->file_bytes += (int64_t)bytes;
    store->memory.count = 0;
    return true;
}

bool store_add(Store *store, const Row *row, KvsimError *error)
{
    Bytes *memory = &store->memory;
    VECTOR_RESERVE(store->arena, memory,
                   memory->count + FIXED_PART_BYTES + row->id_count * (NUMBER_BYTES + 1));
    const unsigned flags = flags_of(store, row);
    unsigned char *at = put(memory->items + memory->count, flags);
    at = put_signed(at, (uint64_t)(row->arrival_ns - store->last_arrival_ns));
    at = put(put(at, row->prompt_tokens), row->output_tokens);
    if (flags & HAS_ID_GAP) {
        at = put_signed(at, (uint64_t)(row->id - store->last_id - 1));
    }
    const size_t bytes =
        (size_t)((flags != 0 ? put_parts(at, row, flags) : at) - memory->items) - memory->count;
    memory->count += bytes;
    store->longest_row_bytes = MAX(store->longest_row_bytes, (int64_t)bytes);
    store->rows++;
    store->last_id = row->id;
    store->last_arrival_ns = row->arrival_ns;
    const size_t room = store->file != NULL ? PAGE_BYTES : MEMORY_BYTES;
    return memory->count < room || store->file_refused || spill(store, error);
}

/* Fills the cursor's window with this part of the file. */
static bool read_window(StoreCursor *cursor, int64_t offset, int64_t bytes, KvsimError *error)
{
    Bytes *window = &cursor->window;
    VECTOR_RESERVE(cursor->arena, window, (size_t)bytes);
    cursor->window_offset = offset;
    for (window->count = 0; window->count < (size_t)bytes;) {
        const ssize_t count = pread(fileno(cursor->store->file), window->items + window->count,
                                    (size_t)bytes - window->count, offset + (int64_t)window->count);
        if (count <= 0) {
            return FAIL_AS(error, KVSIM_IO_ERROR, "cannot read a temporary file: %s",
                           strerror(errno));
        }
        window->count += (size_t)count;
    }
    return true;
}

bool store_load_all(StoreCursor *cursor, KvsimError *error)
{
    return read_window(cursor, 0, cursor->store->file_bytes, error);
}

/* The bytes of the whole row at the cursor's place, or NULL. */
static const unsigned char *find_row(StoreCursor *cursor, KvsimError *error)
{
    const Store *store = cursor->store;
    const int64_t offset = cursor->place.offset;
    const int64_t left_bytes = store->file_bytes - offset;
    if (left_bytes <= 0) {
        return store->memory.items - left_bytes;
    }
    const int64_t held_bytes = cursor->window_offset + (int64_t)cursor->window.count - offset;
    if ((offset < cursor->window_offset ||
         held_bytes < MIN(left_bytes, store->longest_row_bytes)) &&
        !read_window(cursor, offset, MIN(left_bytes, PAGE_BYTES + 2 * store->longest_row_bytes),
                     error)) {
        return NULL;
    }
    return cursor->window.items + (offset - cursor->window_offset);
}

KvsimNext store_next(StoreCursor *cursor, Row *row, KvsimError *error)
{
    StorePlace *place = &cursor->place;
    if (place->offset == cursor->store->file_bytes + (int64_t)cursor->store->memory.count) {
        return KVSIM_NEXT_END;
    }
    const unsigned char *start = find_row(cursor, error);
    if (start == NULL) {
        return KVSIM_NEXT_ERROR;
    }
    const unsigned char *at = start;
    const unsigned flags = (unsigned)get(&at);
    *row = ROW_EMPTY;
    row->timed = !(flags & IS_UNTIMED);
    row->arrival_ns = place->last_arrival_ns += get_signed(&at);
    row->prompt_tokens = (int32_t)get(&at);
    row->output_tokens = (int32_t)get(&at);
    row->id = place->last_id += 1 + (flags & HAS_ID_GAP ? get_signed(&at) : 0);
    at = flags != 0 ? get_parts(cursor, at, row, flags) : at;
    place->offset += at - start;
    return KVSIM_NEXT_REQUEST;
}
