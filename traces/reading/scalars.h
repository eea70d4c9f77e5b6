/* Reads one bound field as a count, a time, a name or a list of ids. An absent field leaves the
 * result alone. A message names the line and the field, and never shows more than a short value. */
#ifndef TRACES_READING_SCALARS_H
#define TRACES_READING_SCALARS_H

#include "traces/reading/reader.h"

/* Times from here on are taken to count from 1970: it is over three years. */
#define EPOCH_FROM_NS (INT64_C(100000000) * NS_PER_S)

/* Always false. `problem` goes after the field's name and value: "is negative". */
bool field_fail(Reader *reader, Field field, KvsimError *error, const char *problem, ...)
    PRINTF_LIKE(4, 5);

bool read_integer(Reader *reader, Field field, int64_t min, int64_t max, int64_t *number,
                  KvsimError *error);
bool read_flag(Reader *reader, Field field, bool *flag, KvsimError *error);
bool read_duration_in(Reader *reader, Field field, int64_t unit_ns, int64_t *duration_ns,
                      KvsimError *error);
/* In the unit of its column. */
bool read_duration(Reader *reader, Field field, int64_t *duration_ns, KvsimError *error);
/* `day_first_ns` is what to add if the file's dates prove to be day first. */
bool read_instant(Reader *reader, Field field, int64_t *time_ns, int64_t *day_first_ns,
                  KvsimError *error);
/* Its trace_name_id(), or 0. The name is left in the reader's `text`. */
uint64_t read_name(Reader *reader, Field field);
/* Appends to the reader's `ids`. An id may be any word, or a negative number. */
bool read_ids(Reader *reader, Field field, KvsimError *error);

/* From 0 to KVSIM_MAX_TOKENS. */
static inline bool read_tokens(Reader *reader, Field field, int32_t *tokens, KvsimError *error)
{
    const Value *value = reader_value(reader, field);
    uint64_t plain = 0;
    int64_t number = 0;
    if (value == NULL) {
        return true;
    }
    if (number_parse_digits(value->text, value->length, &plain) && plain <= KVSIM_MAX_TOKENS) {
        number = (int64_t)plain;
    } else if (!read_integer(reader, field, 0, KVSIM_MAX_TOKENS, &number, error)) {
        return false;
    }
    *tokens = (int32_t)number;
    return true;
}

#endif
