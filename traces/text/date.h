/* Dates and times as logs and spreadsheets spell them. One without a zone is taken as UTC.
 *
 *     2024-05-12T00:00:00.001163+00:00    20240512T000000Z    5/12/2024 1:05 PM
 *     12.05.2024 13:05:00,5               Sun, 12 May 2024 13:05:00 GMT
 */
#ifndef TRACES_TEXT_DATE_H
#define TRACES_TEXT_DATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Nanoseconds since 1970, or -1 under a reading that gives no date. The two differ only for
 * spellings such as 05/12/2024. */
typedef struct {
    int64_t month_first_ns, day_first_ns;
} DateReadings;

/* Years are from 1970 to 2200. */
bool date_parse(const char *text, size_t length, DateReadings *date);

#endif
