#include "traces/text/date.h"

#include <string.h>
#include <strings.h>

#include "sim/base/numbers.h"
#include "traces/text/unicode.h"
#include "traces/text/value.h"

enum {
    FIRST_YEAR = 1970,
    LAST_YEAR = 2200,
    SECONDS_PER_DAY = 86400
};

typedef struct {
    const char *at, *end;
} Cursor;

typedef struct {
    int year, month, day;
    bool either_order;
} Day;

static inline char peek(const Cursor *cursor)
{
    return (char)(cursor->at < cursor->end ? *cursor->at : '\0');
}

static inline bool accept(Cursor *cursor, char letter)
{
    const bool found = peek(cursor) == letter;
    cursor->at += found;
    return found;
}

static inline bool accept_hard_space(Cursor *cursor)
{
    const size_t bytes = utf8_hard_space_bytes(cursor->at, (size_t)(cursor->end - cursor->at));
    cursor->at += bytes;
    return bytes > 0;
}

static inline void skip_spaces(Cursor *cursor)
{
    while (accept(cursor, ' ') || accept(cursor, ',') || accept_hard_space(cursor)) {
    }
}

/* Up to `most` digits, or -1 if there are none. */
static inline int read_digits(Cursor *cursor, int most)
{
    int number = is_digit(peek(cursor)) ? 0 : -1;
    for (; most > 0 && is_digit(peek(cursor)); most--) {
        number = number * 10 + (*cursor->at++ - '0');
    }
    return number;
}

/* The place in `names` of the word at the cursor, which may be cut to three letters; or -1. */
static int read_name(Cursor *cursor, const char *const *names, size_t count)
{
    size_t length = 0;
    while (cursor->at + length < cursor->end && is_letter(cursor->at[length])) {
        length++;
    }
    for (size_t i = 0; i < count && length > 0; i++) {
        if (length >= MIN(strlen(names[i]), (size_t)3) &&
            strncasecmp(cursor->at, names[i], length) == 0) {
            cursor->at += length;
            return (int)i;
        }
    }
    return -1;
}

static int read_month_name(Cursor *cursor)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    return read_name(cursor, months, COUNT_OF(months)) + 1;
}

static inline void skip_mark(Cursor *cursor)
{
    (void)(accept(cursor, '-') || accept(cursor, '/') || accept(cursor, '.'));
    skip_spaces(cursor);
}

/* C and `date` write "Mon May 13 13:05:00 UTC 2024". If the clock is next, cuts that year off. */
static bool take_year_after_clock(Cursor *cursor, int *year)
{
    const ptrdiff_t year_bytes = sizeof " 2024" - 1;
    Cursor clock = *cursor;
    if (read_digits(&clock, 2) < 0 || peek(&clock) != ':' || clock.end - clock.at < year_bytes ||
        clock.end[-year_bytes] != ' ') {
        return false;
    }
    cursor->end -= year_bytes;
    *year = read_digits(&(Cursor){cursor->end + 1, clock.end}, 4);
    return true;
}

/* Spellings whose year follows the day and the month. */
static Day read_year_last(Cursor *cursor)
{
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};
    read_name(cursor, weekdays, COUNT_OF(weekdays));
    skip_spaces(cursor);
    Day day = {.month = read_month_name(cursor)};
    skip_mark(cursor);
    day.day = read_digits(cursor, 2);
    const bool dotted = peek(cursor) == '.'; /* nobody puts the month first with dots */
    skip_mark(cursor);
    if (day.month == 0) {
        day.either_order = is_digit(peek(cursor)) && !dotted;
        day.month = is_digit(peek(cursor)) ? read_digits(cursor, 2) : read_month_name(cursor);
        skip_mark(cursor);
    } else if (take_year_after_clock(cursor, &day.year)) {
        return day;
    }
    const char *year = cursor->at;
    day.year = read_digits(cursor, 4) + (cursor->at - year == 2 ? 2000 : 0);
    return day;
}

static Day read_day(Cursor *cursor)
{
    const Cursor start = *cursor;
    Day day = {.year = read_digits(cursor, 4)};
    if (cursor->at - start.at < 4) {
        *cursor = start;
        return read_year_last(cursor);
    }
    skip_mark(cursor);
    day.month = is_digit(peek(cursor)) ? read_digits(cursor, 2) : read_month_name(cursor);
    skip_mark(cursor);
    day.day = read_digits(cursor, 2);
    return day;
}

static inline int64_t read_fraction_ns(Cursor *cursor)
{
    static const int32_t scales[] = {0,     100000000, 10000000, 1000000, 100000,
                                     10000, 1000,      100,      10,      1};
    const char *at = cursor->at;
    const char *last = cursor->end - at > 9 ? at + 9 : cursor->end;
    int64_t digits = 0;
    for (; at < last && is_digit(*at); at++) {
        digits = digits * 10 + (*at - '0');
    }
    digits *= scales[at - cursor->at];
    while (at < cursor->end && is_digit(*at)) {
        at++;
    }
    cursor->at = at;
    return digits;
}

/* Nanoseconds since midnight, or -1. */
static int64_t read_clock_ns(Cursor *cursor)
{
    static const char *const halves[] = {"am", "pm"};
    int hour = read_digits(cursor, 2);
    accept(cursor, ':');
    const int minute = read_digits(cursor, 2);
    const int second = accept(cursor, ':') || is_digit(peek(cursor)) ? read_digits(cursor, 2) : 0;
    const int64_t fraction_ns =
        accept(cursor, '.') || accept(cursor, ',') ? read_fraction_ns(cursor) : 0;
    skip_spaces(cursor);
    const int half = is_letter(peek(cursor)) ? read_name(cursor, halves, COUNT_OF(halves)) : -1;
    if (hour > (half < 0 ? 23 : 12) || minute < 0 || minute > 59 || second < 0 || second > 60) {
        return -1;
    }
    hour = half < 0 ? hour : hour % 12 + 12 * half;
    return ((hour * 60 + minute) * 60 + second) * NS_PER_S + fraction_ns;
}

/* Abbreviations that name several zones, such as CST and IST, are left out. */
static int read_named_zone_minutes(Cursor *cursor)
{
    static const char *const zones[] = {"z",   "utc", "gmt", "est", "edt",  "cdt", "mst",
                                        "mdt", "pst", "pdt", "cet", "cest", "jst", "kst"};
    static const int hours[COUNT_OF(zones)] = {0, 0, 0, -5, -4, -5, -7, -6, -8, -7, 1, 2, 9, 9};
    const int zone = read_name(cursor, zones, COUNT_OF(zones));
    return zone < 0 ? 0 : 60 * hours[zone];
}

/* After an offset, Go writes "CST", Java "[Europe/Berlin]" and JavaScript "(Central Time)". */
static void skip_zone_name(Cursor *cursor)
{
    if ((peek(cursor) == '[' && cursor->end[-1] == ']') ||
        (peek(cursor) == '(' && cursor->end[-1] == ')')) {
        cursor->at = cursor->end;
    }
    while (is_letter(peek(cursor))) {
        cursor->at++;
    }
}

/* Reads to the end of the text. */
static bool read_zone(Cursor *cursor, int *minutes)
{
    skip_spaces(cursor);
    *minutes = is_letter(peek(cursor)) ? read_named_zone_minutes(cursor) : 0;
    skip_spaces(cursor);
    const int sign = accept(cursor, '+') - accept(cursor, '-');
    if (sign != 0) {
        const int hour = read_digits(cursor, 2);
        const int minute =
            accept(cursor, ':') || is_digit(peek(cursor)) ? read_digits(cursor, 2) : 0;
        *minutes = sign * (hour * 60 + minute);
        skip_spaces(cursor);
        skip_zone_name(cursor);
        return hour >= 0 && hour <= 23 && minute >= 0 && minute <= 59 && cursor->at == cursor->end;
    }
    return cursor->at == cursor->end;
}

static int leap_years_before(int year)
{
    return (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
}

static inline int64_t instant_ns(int year, int month, int day, int64_t since_midnight_ns)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (year < FIRST_YEAR || year > LAST_YEAR || month < 1 || month > 12 || day < 1) {
        return -1;
    }
    const bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (day > before[month] - before[month - 1] + (leap && month == 2)) {
        return -1;
    }
    const int64_t days = (year - FIRST_YEAR) * 365 + leap_years_before(year) -
                         leap_years_before(FIRST_YEAR) + before[month - 1] + (leap && month > 2) +
                         day - 1;
    return MAX(days * SECONDS_PER_DAY * NS_PER_S + since_midnight_ns, INT64_C(-1));
}

/* Kibana writes "Nov 16, 2023 @ 18:15:54.000". */
static bool accept_at_sign(Cursor *cursor)
{
    Cursor ahead = *cursor;
    skip_spaces(&ahead);
    const bool found = accept(&ahead, '@');
    skip_spaces(&ahead);
    *cursor = found && is_digit(peek(&ahead)) ? ahead : *cursor;
    return found;
}

bool date_parse(const char *text, size_t length, DateReadings *date)
{
    Cursor cursor = {text, text + length};
    skip_spaces(&cursor);
    const Day day = read_day(&cursor);
    (void)(accept_at_sign(&cursor) || accept(&cursor, 'T') || accept(&cursor, 't') ||
           accept(&cursor, ':') || accept(&cursor, '_') || accept(&cursor, '-'));
    skip_spaces(&cursor);
    const int64_t clock_ns = is_digit(peek(&cursor)) ? read_clock_ns(&cursor) : 0;
    int zone_minutes = 0;
    if (clock_ns < 0 || !read_zone(&cursor, &zone_minutes)) {
        return false;
    }
    const int64_t since_midnight_ns = clock_ns - NS_PER_S * 60 * zone_minutes;
    date->day_first_ns = instant_ns(day.year, day.month, day.day, since_midnight_ns);
    date->month_first_ns = day.either_order
                               ? instant_ns(day.year, day.day, day.month, since_midnight_ns)
                               : date->day_first_ns;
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

/* Reads the seconds of "2024-05-12T13:05:59.25Z", and leaves the cursor at the zone. */
static inline bool read_iso_seconds(Cursor *cursor, int64_t *seconds_ns)
{
    const char *text = cursor->at;
    if (cursor->end - text < DATE_MINUTE_BYTES + 2 || text[DATE_MINUTE_BYTES] > '5' ||
        !is_digit(text[DATE_MINUTE_BYTES]) || !is_digit(text[DATE_MINUTE_BYTES + 1])) {
        return false;
    }
    *seconds_ns =
        NS_PER_S * (10 * (text[DATE_MINUTE_BYTES] - '0') + text[DATE_MINUTE_BYTES + 1] - '0');
    cursor->at += DATE_MINUTE_BYTES + 2;
    *seconds_ns += accept(cursor, '.') ? read_fraction_ns(cursor) : 0;
    return cursor->end - cursor->at <= DATE_ZONE_BYTES;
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
    Cursor zone = {text, text + length};
    int64_t seconds_ns = 0;
    const bool has_seconds = read_iso_seconds(&zone, &seconds_ns);
    const size_t zone_length = (size_t)(zone.end - zone.at);
    if (has_seconds && memo->minute_ns > 0 && memcmp(text, memo->minute, DATE_MINUTE_BYTES) == 0 &&
        zone_length == memo->zone_length &&
        (zone_length == 0 || memcmp(zone.at, memo->zone, zone_length) == 0)) {
        date->day_first_ns = date->month_first_ns = memo->minute_ns + seconds_ns;
        return true;
    }
    if (!date_parse(text, length, date)) {
        return false;
    }
    if (has_seconds && starts_with_iso_minute(text)) {
        memcpy(memo->minute, text, DATE_MINUTE_BYTES);
        memcpy(memo->zone, zone.at, zone_length);
        memo->zone_length = zone_length;
        memo->minute_ns = date->day_first_ns - seconds_ns;
    }
    return true;
}
