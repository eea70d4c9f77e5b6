/* Numbers as people write them, read exactly: 1.2e3, 12,5, 1 234, 1,234.5, an epoch in ns. */
#ifndef TRACES_TEXT_NUMBER_H
#define TRACES_TEXT_NUMBER_H

#include "sim/base/numbers.h"
#include "traces/text/value.h"

/* digits x 10^exponent. Digits past the 24th are dropped. */
typedef struct {
    Wide digits;
    int exponent;
} Decimal;

/* "1,234" and "1.234" each have two readings, so a file's numbers are read in one style. Where no
 * number has shown the decimal mark yet it is guessed, and a later one may prove the guess wrong.
 */
typedef struct {
    char separator; /* of the CSV file, or 0 */
    char mark;      /* '.' or ',' once it is known */
    char guess;
    bool contradicted;
} NumberStyle;

/* `whole` says that a whole number is expected, which settles most ambiguous ones. */
bool number_parse(const Value *value, bool whole, NumberStyle *style, Decimal *number);

/* Rounds number x unit to the nearest integer. False if it is beyond 64 bits. */
bool decimal_scale(Decimal number, int64_t unit, int64_t *scaled);
bool decimal_is_whole(Decimal number);

/* Digits alone, up to 2^64 - 1. */
static inline bool number_parse_digits(const char *text, size_t length, uint64_t *number)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++) {
        const uint64_t digit = (uint64_t)(unsigned char)text[i] - '0';
        if (digit > 9 || (sum >= UINT64_MAX / 10 && sum > (UINT64_MAX - digit) / 10)) {
            return false;
        }
        sum = sum * 10 + digit;
    }
    *number = sum;
    return length > 0;
}

#endif
