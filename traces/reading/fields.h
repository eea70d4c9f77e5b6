/* What each field means, for every format alike. */
#ifndef TRACES_READING_FIELDS_H
#define TRACES_READING_FIELDS_H

#include "traces/reading/reader.h"

typedef enum {
    LOGGED_NO_FAILURE,
    LOGGED_FAILED,
    LOGGED_RATE_LIMITED
} LoggedEnd;

/* What the bound status and error say of the request. */
LoggedEnd fields_logged_end(Reader *reader);

/* Fills the row from the bindings. Its ids last until the next call. */
bool fields_read(Reader *reader, Row *row, KvsimError *error);

#endif
