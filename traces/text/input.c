#include "traces/text/input.h"

#define ZLIB_CONST
#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "sim/base/numbers.h"
#include "traces/text/read_ahead.h"
#include "traces/text/unicode.h"

enum {
    CHUNK_BYTES = 1 << 15,
    FIRST_WINDOW_BYTES = 1 << 16,
    GZIP_WINDOW_BITS = 15 + 16
};

/* Bytes that one stage has read and the next has not yet taken. */
typedef struct {
    const unsigned char *at;
    size_t count;
} Pending;

typedef struct Decoder {
    Arena *arena;
    FILE *file; /* NULL when all the bytes are already in `stored` */
    Pending stored, inflated;
    bool gzipped, inside_member;
    z_stream gzip;
    void *ahead; /* if not NULL, another thread has the file, `stored` and `gzip` */
    bool is_utf16;
    iconv_t utf16;
    char *window;
    size_t window_bytes;
    unsigned char stored_chunk[CHUNK_BYTES], inflated_chunk[CHUNK_BYTES];
} Decoder;

static void take(Pending *pending, size_t count)
{
    pending->at += count;
    pending->count -= count;
}

static bool read_stored(Decoder *decoder, KvsimError *error)
{
    if (decoder->stored.count > 0 || decoder->file == NULL) {
        return true;
    }
    const size_t count = fread(decoder->stored_chunk, 1, CHUNK_BYTES, decoder->file);
    decoder->stored = (Pending){decoder->stored_chunk, count};
    return ferror(decoder->file) == 0 ||
           FAIL_AS(error, KVSIM_IO_ERROR, "cannot read: %s", strerror(errno));
}

/* Inflates what it can of the stored bytes. Members may follow one another, with zeros between. */
static bool inflate_stored(Decoder *decoder, KvsimError *error)
{
    if (!decoder->inside_member && decoder->stored.at[0] == 0) {
        take(&decoder->stored, 1);
        return true;
    }
    z_stream *gzip = &decoder->gzip;
    gzip->next_in = decoder->stored.at;
    gzip->avail_in = (uInt)MIN(decoder->stored.count, (size_t)CHUNK_BYTES);
    const int status = inflate(gzip, Z_NO_FLUSH);
    take(&decoder->stored, (size_t)(gzip->next_in - decoder->stored.at));
    decoder->inside_member = status != Z_STREAM_END;
    if (status == Z_MEM_ERROR) {
        return FAIL_AS(error, KVSIM_NO_MEMORY, "out of memory");
    }
    if (status == Z_BUF_ERROR) {
        return FAIL(error, "the gzip data is cut off; copy or download the file again");
    }
    if (status != Z_OK && (status != Z_STREAM_END || inflateReset(gzip) != Z_OK)) {
        return FAIL(error, "the gzip data is damaged (%s); copy or download the file again",
                    gzip->msg != NULL ? gzip->msg : "no cause given");
    }
    return true;
}

/* A ByteReader of the file, through gzip. */
static bool read_unpacked(void *context, unsigned char *room, size_t *bytes, KvsimError *error)
{
    Decoder *decoder = context;
    const size_t room_bytes = *bytes;
    for (*bytes = 0; *bytes == 0;) {
        if (!read_stored(decoder, error)) {
            return false;
        }
        if (decoder->stored.count == 0 && !decoder->inside_member) {
            break;
        }
        if (decoder->gzipped) {
            decoder->gzip.next_out = room;
            decoder->gzip.avail_out = (uInt)room_bytes;
            if (!inflate_stored(decoder, error)) {
                return false;
            }
            *bytes = room_bytes - decoder->gzip.avail_out;
        } else {
            *bytes = MIN(room_bytes, decoder->stored.count);
            memcpy(room, decoder->stored.at, *bytes);
            take(&decoder->stored, *bytes);
        }
    }
    return true;
}

/* Tops up `inflated`, which is left short only at the end of the file. */
static bool read_inflated(Decoder *decoder, KvsimError *error)
{
    Pending *inflated = &decoder->inflated;
    memmove(decoder->inflated_chunk, inflated->at, inflated->count);
    inflated->at = decoder->inflated_chunk;
    for (size_t bytes = 1; inflated->count < UTF16_PAIR_BYTES && bytes > 0;) {
        unsigned char *room = decoder->inflated_chunk + inflated->count;
        bytes = CHUNK_BYTES - inflated->count;
        if (decoder->ahead != NULL ? !read_ahead_read(decoder->ahead, room, &bytes, error)
                                   : !read_unpacked(decoder, room, &bytes, error)) {
            return false;
        }
        inflated->count += bytes;
    }
    return true;
}

/* Moves some of the inflated bytes to `to`, as UTF-8, and returns where they end. There is room
 * for one more character past `room_bytes`. */
static char *decode(Decoder *decoder, char *to, size_t room_bytes)
{
    Pending *from = &decoder->inflated;
    if (!decoder->is_utf16) {
        const size_t count = MIN(room_bytes, from->count);
        memcpy(to, from->at, count);
        take(from, count);
        return to + count;
    }
    char *const start = to;
    char *next = (char *)from->at;
    room_bytes += UTF8_MAX_BYTES - 1;
    iconv(decoder->utf16, &next, &from->count, &to, &room_bytes);
    from->at = (const unsigned char *)next;
    if (to == start) { /* half a surrogate pair, or an odd last byte */
        take(from, MIN(from->count, (size_t)2));
        to += utf8_encode(UNICODE_REPLACEMENT, to);
    }
    return to;
}

static int64_t count_lines(const char *text, const char *end)
{
    int64_t lines = 0;
    for (; text < end; text++) {
        lines += *text == '\n';
    }
    return lines;
}

/* Slides the kept text to the front of a window that is at least twice as long. */
static bool slide(Input *input, KvsimError *error)
{
    Decoder *decoder = input->decoder;
    const char *kept = input->mark != NULL ? input->mark : input->at;
    const size_t kept_bytes = (size_t)(input->end - kept);
    if (kept_bytes >= (size_t)INPUT_MAX_RECORD_MIB << 20) {
        return FAIL(error, "line %lld: a line or record is longer than the limit of %d MiB",
                    (long long)input->line, INPUT_MAX_RECORD_MIB);
    }
    const size_t read_bytes = (size_t)(input->at - kept);
    memmove(decoder->window, kept, kept_bytes);
    if (2 * kept_bytes > decoder->window_bytes) {
        decoder->window_bytes *= 2;
        decoder->window = arena_resize(decoder->arena, decoder->window,
                                       decoder->window_bytes + UTF8_MAX_BYTES, 1);
    }
    input->mark = input->mark != NULL ? decoder->window : NULL;
    input->at = decoder->window + read_bytes;
    input->end = decoder->window + kept_bytes;
    return true;
}

bool input_more(Input *input, KvsimError *error)
{
    if (!slide(input, error)) {
        return false;
    }
    Decoder *decoder = input->decoder;
    char *end = decoder->window + (input->end - decoder->window);
    const char *full = decoder->window + decoder->window_bytes;
    while (end < full && !input->ended) {
        if (decoder->inflated.count < UTF16_PAIR_BYTES && !read_inflated(decoder, error)) {
            error_prefix(error, "line %lld", (long long)input->line + count_lines(input->at, end));
            return false;
        }
        input->ended = decoder->inflated.count == 0;
        end = input->ended ? end : decode(decoder, end, (size_t)(full - end));
    }
    *end = '\0';
    input->end = end;
    return true;
}

bool input_want(Input *input, size_t length, KvsimError *error)
{
    while ((size_t)(input->end - input->at) < length && !input->ended) {
        if (!input_more(input, error)) {
            return false;
        }
    }
    return true;
}

bool input_skip_line(Input *input, KvsimError *error)
{
    for (size_t length = 0;; length++) {
        if (!input_want(input, length + 2, error)) {
            return false;
        }
        const char *at = input->at + length;
        if (at == input->end || *at == '\n' || (*at == '\r' && at[1] != '\n')) {
            input->at = at + (at != input->end);
            input->line++;
            return true;
        }
    }
}

static bool starts_with(const Pending *pending, const char *mark)
{
    return pending->count >= strlen(mark) && memcmp(pending->at, mark, strlen(mark)) == 0;
}

static bool refuse_other_files(const Input *input, KvsimError *error)
{
    static const struct {
        const char *mark, *advice;
    } others[] = {
        {"version https://git-lfs", "a Git LFS pointer, not the trace; run `git lfs pull`"},
        {"PK\003\004", "a zip archive or a workbook; unpack it, or save it as CSV"},
        {"PAR1\025", "a Parquet file; export it as CSV or JSON Lines"},
        {"\x28\xb5\x2f\xfd", "zstd data; pipe it through `zstd -dc` into --trace -"},
        {"\3757zXZ", "xz data; pipe it through `xz -dc` into --trace -"},
        {"BZh91AY", "bzip2 data; pipe it through `bzip2 -dc` into --trace -"},
        {"\x1f\x8b", "gzipped twice; gunzip it once"},
        {"<!DOCTYPE", "a web page, not the trace; download the raw file"},
    };
    const Pending start = {(const unsigned char *)input->at, (size_t)(input->end - input->at)};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (starts_with(&start, others[i].mark)) {
            return FAIL(error, "line 1: this is %s", others[i].advice);
        }
    }
    return true;
}

/* Without a byte order mark, UTF-16 shows by the zero half of its first two letters. */
static const char *utf16_name(const Pending *start)
{
    const unsigned char *at = start->at;
    const bool two_letters = start->count >= UTF16_PAIR_BYTES;
    if (starts_with(start, "\xff\xfe") || (two_letters && at[1] == 0 && at[3] == 0)) {
        return "UTF-16LE";
    }
    if (starts_with(start, "\xfe\xff") || (two_letters && at[0] == 0 && at[2] == 0)) {
        return "UTF-16BE";
    }
    return NULL;
}

static void close_converter(void *converter)
{
    iconv_close(converter);
}

static bool choose_encoding(Decoder *decoder, KvsimError *error)
{
    const char *name = utf16_name(&decoder->inflated);
    decoder->is_utf16 = name != NULL;
    if (name == NULL) {
        return true;
    }
    decoder->utf16 = iconv_open("UTF-8", name);
    if ((intptr_t)decoder->utf16 == -1) {
        return FAIL(error, "it is in UTF-16, which this system cannot convert; save it as UTF-8");
    }
    arena_defer(decoder->arena, close_converter, decoder->utf16);
    return true;
}

static void end_gzip(void *gzip)
{
    inflateEnd(gzip);
}

static bool start(Decoder *decoder, Input *input, KvsimError *error)
{
    if (!read_stored(decoder, error)) {
        return false;
    }
    decoder->gzipped = starts_with(&decoder->stored, "\x1f\x8b");
    if (decoder->gzipped) {
        const bool ready = inflateInit2(&decoder->gzip, GZIP_WINDOW_BITS) == Z_OK;
        arena_defer(decoder->arena, end_gzip, ready ? &decoder->gzip : NULL);
    }
    decoder->inflated.at = decoder->inflated_chunk;
    if (!read_inflated(decoder, error)) {
        error_prefix(error, "line 1");
        return false;
    }
    if (!choose_encoding(decoder, error)) {
        return false;
    }
    decoder->window_bytes = FIRST_WINDOW_BYTES;
    decoder->window = arena_resize(decoder->arena, NULL, FIRST_WINDOW_BYTES + UTF8_MAX_BYTES, 1);
    *input = (Input){.at = decoder->window, .end = decoder->window, .line = 1, .decoder = decoder};
    if (!input_more(input, error)) {
        return false;
    }
    input->at += utf8_mark_bytes(input->at);
    return refuse_other_files(input, error);
}

static void close_file(void *file)
{
    fclose(file);
}

bool input_open(Arena *arena, const char *path, Input *input, KvsimError *error)
{
    Decoder *decoder = ARENA_NEW(arena, Decoder);
    decoder->arena = arena;
    decoder->file = stdin;
    if (strcmp(path, "-") != 0) {
        FILE *file = fopen(path, "rb");
        if (file == NULL) {
            return FAIL_AS(error, KVSIM_IO_ERROR, "cannot open: %s", strerror(errno));
        }
        decoder->file = arena_defer(arena, close_file, file);
    }
    return start(decoder, input, error);
}

bool input_open_bytes(Arena *arena, const void *bytes, size_t length, Input *input,
                      KvsimError *error)
{
    Decoder *decoder = ARENA_NEW(arena, Decoder);
    decoder->arena = arena;
    decoder->stored = (Pending){bytes, length};
    return start(decoder, input, error);
}

/* A pipe could keep the thread waiting for ever after the parser has given up. */
void input_unpack_ahead(Input *input)
{
    Decoder *decoder = input->decoder;
    struct stat status;
    if (decoder->gzipped && !input->ended && decoder->file != NULL &&
        fstat(fileno(decoder->file), &status) == 0 && S_ISREG(status.st_mode)) {
        decoder->ahead = read_ahead_start(decoder->arena, read_unpacked, decoder, CHUNK_BYTES);
    }
}
