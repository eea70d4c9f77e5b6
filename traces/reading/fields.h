/* What each field means, for every format alike. */
#ifndef TRACES_READING_FIELDS_H
#define TRACES_READING_FIELDS_H

#include "traces/reading/reader.h"

typedef enum {
    VERDICT_NONE,
    VERDICT_FAILED,
    VERDICT_RATE_LIMITED
} Verdict;

/* What the bound status and error say of the request. */
Verdict fields_verdict(Reader *reader);

/* Fills the row from the bindings. Its ids last until the next call. */
bool fields_read(Reader *reader, Row *row, KvsimError *error);

#endif
