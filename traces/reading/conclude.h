/* Finishes a trace once its last row is read: settles what only the whole file can tell, puts the
 * rows in order, and says what the user should know. */
#ifndef TRACES_READING_CONCLUDE_H
#define TRACES_READING_CONCLUDE_H

#include "traces/reading/reader.h"

bool conclude_trace(Reader *reader, KvsimError *error);

#endif
