#include <string.h>

#include "traces/reading/detect.h"
#include "traces/reading/records.h"
#include "traces/text/unicode.h"

/* How far to look ahead for the format, as a log may begin with rows that lack its signature. */
enum {
    USUAL_SAMPLE_RECORDS = 16,
    USUAL_SAMPLE_BYTES = 64 << 10,
    LARGEST_SAMPLE_BYTES = INPUT_MAX_LOOK_AHEAD_MIB << 20
};

typedef struct {
    Input *input;
    JsonScanner scanner;
    bool in_array;
    int64_t line; /* of the record */
} JsonRecords;

typedef enum {
    RECORD_READ,
    RECORD_BAD, /* its line can be skipped */
    RECORD_END,
    RECORD_FATAL
} RecordStatus;

bool records_skip_filler(Input *input, KvsimError *error)
{
    while (input->end - input->at >= 3 || input_want(input, 3, error)) {
        const char *at = input->at;
        if (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r') {
            input->line += *at == '\n' || (*at == '\r' && at[1] != '\n');
            input->at++;
        } else if (utf8_mark_bytes(at) > 0) {
            input->at += utf8_mark_bytes(at);
        } else if (*at == '{' || !(strncmp(at, "//", 2) == 0 || strncmp(at, "```", 3) == 0 ||
                                   strncmp(at, "# ", 2) == 0)) {
            return true;
        } else if (!input_skip_line(input, error)) {
            break;
        }
    }
    return false;
}

static bool skip_to_record(JsonRecords *records, KvsimError *error)
{
    Input *input = records->input;
    for (; records_skip_filler(input, error); input->at++) {
        if (*input->at == (records->in_array ? ']' : '[')) {
            records->in_array = !records->in_array;
        } else if (*input->at != ',') {
            return true;
        }
    }
    return false;
}

/* A line that stops short shows only at the start of the next, and is blamed for it. A record of
 * many lines, or one in an array, has no line of its own to skip. */
static RecordStatus fail_syntax(JsonRecords *records, KvsimError *error)
{
    const JsonScanner *scanner = &records->scanner;
    const char *start = records->input->at;
    const bool spread = start[1 + strspn(start + 1, " \t")] == '\n' || start[1] == '\r';
    const bool own_line = !records->in_array && !spread;
    const bool stops_short = own_line && scanner->lines > 0;
    error_set(error, KVSIM_BAD_INPUT, "line %lld: not valid JSON: %s",
              (long long)records->line + (own_line ? 0 : scanner->lines),
              stops_short ? "it is cut off" : scanner->problem);
    return own_line ? RECORD_BAD : RECORD_FATAL;
}

static RecordStatus next_record(JsonRecords *records, const Value **record, KvsimError *error)
{
    Input *input = records->input;
    JsonScanner *scanner = &records->scanner;
    if (!skip_to_record(records, error)) {
        return RECORD_FATAL;
    }
    records->line = input->line;
    if (input->at == input->end && !records->in_array) {
        return RECORD_END;
    }
    if (*input->at != '{') {
        error_set(error, KVSIM_BAD_INPUT, "line %lld: %s", (long long)input->line,
                  input->at == input->end ? "the JSON array is cut off" : "not a JSON object");
        return records->in_array ? RECORD_FATAL : RECORD_BAD;
    }
    while ((*record = json_scan(scanner, input->at, input->end)) == NULL) {
        if (scanner->stop != input->end || input->ended) {
            return fail_syntax(records, error);
        }
        if (!input_more(input, error)) {
            return RECORD_FATAL;
        }
    }
    input->at = scanner->stop;
    input->line += scanner->lines;
    return RECORD_READ;
}

/* Gathers the keys of the first records, and goes back to the start. */
static bool sample_keys(const Reader *reader, JsonRecords *records, Names *names, KvsimError *error)
{
    Input *input = records->input;
    input_set_mark(input);
    for (int count = 0; input->at - input->mark < LARGEST_SAMPLE_BYTES; count++) {
        if ((count >= USUAL_SAMPLE_RECORDS || input->at - input->mark > USUAL_SAMPLE_BYTES) &&
            detect_format(reader, names) != NULL) {
            break;
        }
        const Value *record = NULL;
        const RecordStatus status = next_record(records, &record, error);
        if (status == RECORD_READ) {
            names_add_keys(names, record);
        } else if (status == RECORD_END) {
            break;
        } else if (status == RECORD_FATAL || (count == 0 && !reader->options->skip_bad_rows) ||
                   !input_skip_line(input, error)) {
            return false;
        }
    }
    input_back_to_mark(input);
    records->in_array = false;
    return true;
}

static bool take_record(Reader *reader, const Value *record, KvsimError *error)
{
    reader->record = record;
    unbind_all(&reader->bindings);
    if (reader->format->expand != NULL) {
        return reader->format->expand(reader, record, error);
    }
    reader_bind(reader, record);
    return reader_emit(reader, error);
}

bool records_read_json(Arena *arena, Reader *reader, Input *input, const char *path,
                       KvsimError *error)
{
    JsonRecords records = {.input = input, .scanner = {.arena = arena}};
    Names names = {.arena = arena};
    reader->line = input->line;
    if (!sample_keys(reader, &records, &names, error)) {
        return false;
    }
    if (names.hashes.count == 0) {
        return true;
    }
    for (bool good = detect_and_begin(reader, &names, path, error); good;) {
        const Value *record = NULL;
        const RecordStatus status = next_record(&records, &record, error);
        reader->line = records.line;
        if (status == RECORD_READ) {
            good = take_record(reader, record, error);
        } else if (status == RECORD_BAD) {
            reader->next_id++;
            good = reader_skip_bad_row(reader, error) && input_skip_line(input, error);
        } else {
            return status == RECORD_END;
        }
    }
    return false;
}
