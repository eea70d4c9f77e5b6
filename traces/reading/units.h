/* Holds the units that a format's names promise against what the file's numbers show. Other
 * programs write the same keys in other units, and a spreadsheet turns dates into days. */
#ifndef TRACES_READING_UNITS_H
#define TRACES_READING_UNITS_H

#include "traces/reading/format.h"

typedef struct {
    int64_t unit_ns;          /* of the arrivals, where it was assumed; otherwise 0 */
    const char *column;       /* of the arrivals */
    bool outside_serial_days; /* some arrival is no spreadsheet's date */
    bool has_long_fraction, is_off_the_second; /* read as days */
    int64_t timed_outputs, too_slow, too_fast; /* rows with a latency, by their time per token */
} UnitEvidence;

void units_weigh_arrival(Reader *reader, const Row *row);
void units_weigh_latency(UnitEvidence *evidence, const Row *row);

/* Once the times are settled: fails where the evidence is against the unit, and warns where it
 * leaves a doubt. --time-unit answers both. */
bool units_check(Reader *reader, KvsimError *error);

#endif
