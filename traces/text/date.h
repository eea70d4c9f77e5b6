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
/* Of a text that date_parse() refuses: whether all but its last word is a date. */
bool date_has_unknown_zone(const char *text, size_t length);

enum {
    DATE_MINUTE_BYTES = 17, /* "2024-05-12T13:05:" */
    DATE_ZONE_BYTES = 8
};

/* The last ISO date that was read, but for its seconds. Starts zeroed. */
typedef struct {
    char minute[DATE_MINUTE_BYTES], zone[DATE_ZONE_BYTES];
    size_t zone_length;
    int64_t minute_ns; /* 0 if there is none */
} DateMemo;

/* As date_parse(), and much quicker for a date in the same minute and zone as the last. */
bool date_parse_next(DateMemo *memo, const char *text, size_t length, DateReadings *date);

#endif
