/* The warnings and notes that say how a trace was read. */
#ifndef TRACES_READING_REMARKS_H
#define TRACES_READING_REMARKS_H

#include "traces/order.h"
#include "traces/reading/reader.h"

void add_remarks(Reader *reader, const OrderCounts *order, const IdentityCounts *identity);

#endif
