/* strptime() reads the fields and timegm() knows the calendar. Left for this file are what they do
 * not do: any separator between fields, fractions of a second, and zones. */
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): for timegm() */
#include "traces/text/date.h"

#include <string.h>
#include <strings.h>
#include <time.h>

#include "sim/base/numbers.h"
#include "traces/text/unicode.h"
#include "traces/text/value.h"

enum {
    TM_YEAR_BASE = 1900,
    FIRST_YEAR = 1970,
    LAST_YEAR = 2200,
    MAX_DATE_BYTES = 255
};

/* In the functions that pass a place in the text along, NULL means that it did not match. */

static const char *skip_spaces(const char *at)
{
    return at != NULL ? at + strspn(at, " ,") : NULL;
}

static const char *skip_one_of(const char *at, const char *letters)
{
    return at != NULL ? at + (*at != '\0' && strchr(letters, *at) != NULL) : NULL;
}

static const char *skip_letters(const char *at)
{
    while (is_letter(*at)) {
        at++;
    }
    return at;
}

/* One conversion of strptime(). Alone, that would skip spaces, read day 45 as 4, and stop inside
 * "Sept". */
static const char *read_field(const char *at, char conversion, struct tm *time)
{
    const char format[] = {'%', conversion, '\0'};
    const char *end = at != NULL && *at > ' ' ? strptime(at, format, time) : NULL;
    if (end == NULL || (end == at + 1 && is_digit(*end))) {
        return NULL;
    }
    return is_letter(*at) ? skip_letters(end) : end;
}

/* `layout` is strptime()'s conversions in order: "dmY". */
static const char *read_day(const char *at, const char *layout, struct tm *time)
{
    const bool has_year = strchr(layout, 'Y') != NULL;
    for (; *layout != '\0'; layout++) {
        const char *start = at;
        at = read_field(at, *layout, time);
        time->tm_year += at != NULL && *layout == 'Y' && at - start == 2 ? 2000 : 0;
        at = layout[1] != '\0' || !has_year ? skip_spaces(skip_one_of(at, "-/.")) : at;
    }
    return at;
}

/* `at` starts on the decimal mark. */
static inline int64_t read_fraction_ns(const char **at, const char *end)
{
    static const int32_t scales[] = {0,     100000000, 10000000, 1000000, 100000,
                                     10000, 1000,      100,      10,      1};
    const char *first = *at + 1;
    const char *last = end - first > 9 ? first + 9 : end;
    const char *digit = first;
    int64_t digits = 0;
    for (; digit < last && is_digit(*digit); digit++) {
        digits = digits * 10 + (*digit - '0');
    }
    digits *= scales[digit - first];
    while (digit < end && is_digit(*digit)) {
        digit++;
    }
    *at = digit;
    return digits;
}

/* A field of a clock that may be left out, with or without its colon. */
static const char *read_optional(const char *at, char conversion, struct tm *time)
{
    return at != NULL && (*at == ':' || is_digit(*at))
               ? read_field(skip_one_of(at, ":"), conversion, time)
               : at;
}

static bool is_word(const char *at, const char *word)
{
    return strncasecmp(at, word, strlen(word)) == 0 && !is_letter(at[strlen(word)]);
}

static const char *read_clock(const char *at, struct tm *time, int64_t *fraction_ns)
{
    at = read_field(skip_one_of(read_field(at, 'H', time), ":"), 'M', time);
    at = read_optional(at, 'S', time);
    if (at == NULL || time->tm_sec > 60) {
        return NULL;
    }
    *fraction_ns = *at == '.' || *at == ',' ? read_fraction_ns(&at, at + strlen(at)) : 0;
    at = skip_spaces(at);
    if (!is_word(at, "am") && !is_word(at, "pm")) {
        return at;
    }
    const bool valid = time->tm_hour <= 12;
    time->tm_hour = time->tm_hour % 12 + (is_word(at, "pm") ? 12 : 0);
    return valid ? at + 2 : NULL;
}

/* Abbreviations that name several zones, such as CST and IST, are left out. */
static const char *read_named_zone(const char *at, int *minutes)
{
    static const char *const zones[] = {"z",   "utc", "gmt", "est", "edt",  "cdt", "mst",
                                        "mdt", "pst", "pdt", "cet", "cest", "jst", "kst"};
    static const int hours[COUNT_OF(zones)] = {0, 0, 0, -5, -4, -5, -7, -6, -8, -7, 1, 2, 9, 9};
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        if (is_word(at, zones[i])) {
            *minutes = 60 * hours[i];
            return skip_letters(at);
        }
    }
    return at;
}

/* Whether the rest of the text is a zone, or nothing. After an offset, Go writes "CST", Java
 * "[Europe/Berlin]" and JavaScript "(Central Time)". */
static bool read_zone(const char *at, int *minutes)
{
    at = skip_spaces(read_named_zone(skip_spaces(at), minutes));
    if (*at != '+' && *at != '-') {
        return *at == '\0';
    }
    struct tm offset = {0};
    const char *name = skip_spaces(read_optional(read_field(at + 1, 'H', &offset), 'M', &offset));
    const char last = at[strlen(at) - 1];
    *minutes = (*at == '+' ? 1 : -1) * (60 * offset.tm_hour + offset.tm_min);
    return name != NULL && ((*name == '[' && last == ']') || (*name == '(' && last == ')') ||
                            *skip_letters(name) == '\0');
}

/* Kibana writes "Nov 16, 2023 @ 18:15:54.000". */
static const char *skip_to_clock(const char *at)
{
    const char *sign = skip_spaces(at);
    return *sign == '@' && is_digit(*skip_spaces(sign + 1)) ? skip_spaces(sign + 1)
                                                            : skip_spaces(skip_one_of(at, "Tt:_-"));
}

/* The instant that the whole text gives under one layout of its day, or -1. `time` has the year if
 * the layout lacks it. */
static int64_t instant_ns(const char *text, const char *layout, struct tm time)
{
    int64_t fraction_ns = 0;
    int zone_minutes = 0;
    const char *at = read_day(text, layout, &time);
    at = at != NULL ? skip_to_clock(at) : NULL;
    at = at != NULL && is_digit(*at) ? read_clock(at, &time, &fraction_ns) : at;
    if (at == NULL || !read_zone(at, &zone_minutes) || time.tm_year < FIRST_YEAR - TM_YEAR_BASE ||
        time.tm_year > LAST_YEAR - TM_YEAR_BASE) {
        return -1;
    }
    const int day = time.tm_mday;
    const int64_t seconds = time.tm_sec - INT64_C(60) * zone_minutes;
    time.tm_sec = 0; /* a leap second would move the day */
    const int64_t time_ns = (timegm(&time) + seconds) * NS_PER_S + fraction_ns;
    return time.tm_mday == day ? MAX(time_ns, INT64_C(-1)) : -1;
}

/* C and `date` write "Mon May 13 13:05:00 UTC 2024". Cuts such a year off. */
static bool take_last_year(char *text, struct tm *time)
{
    char *space = strrchr(text, ' ');
    const char *clock = strchr(text, ':');
    if (space == NULL || clock == NULL || space < clock || strlen(space + 1) != 4 ||
        read_field(space + 1, 'Y', time) != space + 5) {
        return false;
    }
    *space = '\0';
    return true;
}

/* A NUL-terminated copy, with plain spaces for no-break ones. */
static bool copy_plainly(const char *text, size_t length, char copy[MAX_DATE_BYTES + 1])
{
    if (length > MAX_DATE_BYTES || memchr(text, '\0', length) != NULL) {
        return false;
    }
    for (size_t i = 0; i < length;) {
        const size_t space_bytes = utf8_hard_space_bytes(text + i, length - i);
        *copy++ = (char)(space_bytes > 0 ? ' ' : text[i]);
        i += MAX(space_bytes, (size_t)1);
    }
    *copy = '\0';
    return true;
}

bool date_parse(const char *text, size_t length, DateReadings *date)
{
    char copy[MAX_DATE_BYTES + 1] = "";
    struct tm time = {0};
    if (!copy_plainly(text, length, copy)) {
        return false;
    }
    const char *at = skip_spaces(copy);
    const bool year_first = strspn(at, "0123456789") >= 4;
    const char *after_weekday = read_field(at, 'a', &time);
    at = skip_spaces(skip_one_of(after_weekday != NULL ? skip_spaces(after_weekday) : at, "-/."));
    int64_t time_ns = instant_ns(at, year_first ? "Ymd" : "dmY", time);
    time_ns = time_ns < 0 ? instant_ns(at, year_first ? "Ybd" : "dbY", time) : time_ns;
    if (is_letter(*at)) {
        time_ns = instant_ns(at, take_last_year(copy, &time) ? "bd" : "bdY", time);
    }
    /* Nobody puts the month first with dots. */
    const char *after_number = at + MIN(strspn(at, "0123456789"), (size_t)2);
    const bool either_order = !year_first && is_digit(*at) && *after_number != '.' &&
                              is_digit(*skip_spaces(skip_one_of(after_number, "-/")));
    *date = (DateReadings){either_order ? instant_ns(at, "mdY", time) : time_ns, time_ns};
    return date->day_first_ns >= 0 || date->month_first_ns >= 0;
}

bool date_has_unknown_zone(const char *text, size_t length)
{
    size_t date_bytes = length;
    while (date_bytes > 0 && text[date_bytes - 1] != ' ') {
        date_bytes--;
    }
    DateReadings date;
    return date_bytes < length && is_letter(text[date_bytes]) &&
           date_parse(text, date_bytes, &date);
}

/* Reads the seconds of "2024-05-12T13:05:59.25Z", and leaves `at` at the zone. */
static inline bool read_iso_seconds(const char **at, const char *end, int64_t *seconds_ns)
{
    const char *text = *at;
    if (end - text < DATE_MINUTE_BYTES + 2 || text[DATE_MINUTE_BYTES] > '5' ||
        !is_digit(text[DATE_MINUTE_BYTES]) || !is_digit(text[DATE_MINUTE_BYTES + 1])) {
        return false;
    }
    *seconds_ns =
        NS_PER_S * (10 * (text[DATE_MINUTE_BYTES] - '0') + text[DATE_MINUTE_BYTES + 1] - '0');
    *at += DATE_MINUTE_BYTES + 2;
    *seconds_ns += *at < end && **at == '.' ? read_fraction_ns(at, end) : 0;
    return end - *at <= DATE_ZONE_BYTES;
}

static bool starts_with_iso_minute(const char *text)
{
    static const char shape[] = "0000-00-00T00:00:";
    for (size_t i = 0; i < DATE_MINUTE_BYTES; i++) {
        const bool space_for_t = shape[i] == 'T' && text[i] == ' ';
        if (shape[i] == '0' ? !is_digit(text[i]) : text[i] != shape[i] && !space_for_t) {
            return false;
        }
    }
    return true;
}

bool date_parse_next(DateMemo *memo, const char *text, size_t length, DateReadings *date)
{
    const char *zone = text;
    int64_t seconds_ns = 0;
    const bool has_seconds = read_iso_seconds(&zone, text + length, &seconds_ns);
    const size_t zone_length = (size_t)(text + length - zone);
    if (has_seconds && memo->minute_ns > 0 && memcmp(text, memo->minute, DATE_MINUTE_BYTES) == 0 &&
        zone_length == memo->zone_length &&
        (zone_length == 0 || memcmp(zone, memo->zone, zone_length) == 0)) {
        date->day_first_ns = date->month_first_ns = memo->minute_ns + seconds_ns;
        return true;
    }
    if (!date_parse(text, length, date)) {
        return false;
    }
    if (has_seconds && starts_with_iso_minute(text)) {
        memcpy(memo->minute, text, DATE_MINUTE_BYTES);
        memcpy(memo->zone, zone, zone_length);
        memo->zone_length = zone_length;
        memo->minute_ns = date->day_first_ns - seconds_ns;
    }
    return true;
}
