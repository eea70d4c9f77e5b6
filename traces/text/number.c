#include "traces/text/number.h"

#include <string.h>

enum {
    PLAIN_DIGITS = 19, /* fit 64 bits */
    MAX_DIGITS = 24,
    LARGEST_EXPONENT = 9999,
    MAX_GROUPS = 8,
    GROUP_DIGITS = 3
};

/* The runs of digits in a number, and the mark before each: '.', ',', or ' ' for any other. */
typedef struct {
    int count;
    struct {
        const char *digits;
        size_t length;
        char mark;
    } runs[MAX_GROUPS];
} Groups;

/* The length of a space, apostrophe or no-break space that may stand between thousands, or 0. */
static size_t spacer_bytes(const char *at, const char *end)
{
    static const char *const spacers[] = {" ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};
    for (size_t i = 0; i < COUNT_OF(spacers); i++) {
        const size_t length = strlen(spacers[i]);
        if ((size_t)(end - at) > length && memcmp(at, spacers[i], length) == 0) {
            return length;
        }
    }
    return 0;
}

static const char *split_groups(const char *at, const char *end, Groups *groups)
{
    char mark = 0;
    for (groups->count = 0;;) {
        const char *digits = at;
        while (at < end && is_digit(*at)) {
            at++;
        }
        groups->runs[groups->count].digits = digits;
        groups->runs[groups->count].length = (size_t)(at - digits);
        groups->runs[groups->count++].mark = mark;
        if (at == end || groups->count == MAX_GROUPS) {
            return at;
        }
        mark = (char)(*at == '.' || *at == ',' ? *at : ' ');
        const size_t mark_bytes = mark != ' ' ? 1 : spacer_bytes(at, end);
        if (mark_bytes == 0) {
            return at;
        }
        at += mark_bytes;
    }
}

/* Whether the first `count` runs are thousands: 1,234,567. */
static bool are_thousands(const Groups *groups, int count)
{
    for (int i = 1; i < count; i++) {
        if (groups->runs[i].length != GROUP_DIGITS ||
            groups->runs[i].mark != groups->runs[1].mark) {
            return false;
        }
    }
    const size_t first = groups->runs[0].length;
    return count == 1 || (first >= 1 && first <= GROUP_DIGITS && groups->runs[0].digits[0] != '0');
}

static char other_mark(char mark)
{
    return mark == '.' ? ',' : '.';
}

static void learn_mark(NumberStyle *style, char mark)
{
    if (style->mark == 0) {
        style->mark = mark;
        style->contradicted = style->guess == other_mark(mark);
    }
}

/* The decimal mark by which to read "1,234" or "1.234". Semicolons go with decimal commas. */
static char decimal_mark_for(const Groups *groups, bool whole, NumberStyle *style)
{
    const char mark = groups->runs[1].mark;
    const bool european = style->separator == ';';
    if (style->mark == 0 && whole && memcmp(groups->runs[1].digits, "000", GROUP_DIGITS) != 0 &&
        (mark == ',' || european)) {
        learn_mark(style, other_mark(mark));
    }
    if (style->mark == 0 && style->guess == 0) {
        style->guess = (whole ? european : mark == ',') ? ',' : '.';
    }
    return (char)(style->mark != 0 ? style->mark : style->guess);
}

/* Whether the last run is a fraction. */
static bool has_fraction(const Groups *groups, bool whole, NumberStyle *style)
{
    const char mark = groups->runs[groups->count - 1].mark;
    if (groups->count == 1 || mark == ' ') {
        return false;
    }
    const bool thousands = are_thousands(groups, groups->count);
    if (thousands && groups->count == 2) {
        return decimal_mark_for(groups, whole, style) == mark;
    }
    learn_mark(style, (char)(thousands ? other_mark(mark) : mark));
    return !thousands;
}

static Decimal join_groups(const Groups *groups, bool fraction)
{
    Decimal number = {0};
    int kept = 0;
    for (int i = 0; i < groups->count; i++) {
        const bool in_fraction = fraction && i == groups->count - 1;
        for (size_t j = 0; j < groups->runs[i].length; j++) {
            if (kept < MAX_DIGITS) {
                number.digits = number.digits * 10 + (groups->runs[i].digits[j] - '0');
                number.exponent -= in_fraction;
                kept += number.digits != 0;
            } else {
                number.exponent += !in_fraction;
            }
        }
    }
    return number;
}

static bool parse_exponent(const char *at, const char *end, int *exponent)
{
    if (end - at < 2 || (*at++ | 0x20) != 'e') {
        return false;
    }
    const bool negative = *at == '-';
    at += negative || *at == '+';
    uint64_t size = 0;
    if (!number_parse_digits(at, (size_t)(end - at), &size)) {
        return false;
    }
    *exponent = (negative ? -1 : 1) * (int)MIN(size, (uint64_t)LARGEST_EXPONENT);
    return true;
}

static bool parse_any(const Value *value, bool whole, NumberStyle *style, Decimal *number)
{
    const char *at = value->text;
    const char *end = at + value->length;
    while (at < end && *at == ' ') {
        at++;
    }
    while (at < end && end[-1] == ' ') {
        end--;
    }
    const bool negative = at < end && *at == '-';
    at += negative || (at < end && *at == '+');
    Groups groups;
    at = split_groups(at, end, &groups);
    int exponent = 0;
    if ((at < end && !parse_exponent(at, end, &exponent)) ||
        groups.runs[0].length + groups.runs[groups.count - 1].length == 0) {
        return false;
    }
    /* JSON's own numbers, and those with an exponent, have no thousands. */
    const bool fraction = value->kind == VALUE_WORD || at < end
                              ? groups.count > 1 && groups.runs[groups.count - 1].mark != ' '
                              : has_fraction(&groups, whole, style);
    if (!are_thousands(&groups, groups.count - fraction) ||
        (fraction && groups.count > 2 &&
         groups.runs[1].mark == groups.runs[groups.count - 1].mark)) {
        return false;
    }
    *number = join_groups(&groups, fraction);
    number->digits *= negative ? -1 : 1;
    number->exponent += exponent;
    return true;
}

/* The fast path for "12" and "12.5", which read the same in any style. A cell's "12.500" may not.
 */
static bool parse_plain(const Value *value, const NumberStyle *style, Decimal *number)
{
    const char *end = value->text + value->length;
    const char *point = NULL;
    uint64_t digits = 0;
    for (const char *at = value->text; at < end; at++) {
        if (is_digit(*at)) {
            digits = digits * 10 + (uint64_t)(*at - '0');
        } else if (*at == '.' && point == NULL && at > value->text) {
            point = at;
        } else {
            return false;
        }
    }
    *number = (Decimal){digits, point != NULL ? (int)(point + 1 - end) : 0};
    return point == NULL || value->kind == VALUE_WORD || style->mark == '.';
}

bool number_parse(const Value *value, bool whole, NumberStyle *style, Decimal *number)
{
    return (value->length >= 1 && value->length <= PLAIN_DIGITS &&
            parse_plain(value, style, number)) ||
           parse_any(value, whole, style, number);
}

static Wide power_of_ten(int exponent)
{
    Wide power = 1;
    while (exponent-- > 0) {
        power *= 10;
    }
    return power;
}

bool decimal_scale(Decimal number, int64_t unit, int64_t *scaled)
{
    enum {
        WIDE_DIGITS = 38
    };
    for (; number.exponent < 0 && unit % 10 == 0; number.exponent++) {
        unit /= 10; /* spares the usual time a long division */
    }
    Wide size = (number.digits < 0 ? -number.digits : number.digits) * unit;
    for (int i = 0; i < number.exponent && size != 0 && size <= INT64_MAX; i++) {
        size *= 10;
    }
    if (number.exponent < 0) {
        const Wide divisor = power_of_ten(MIN(-number.exponent, WIDE_DIGITS));
        size = -number.exponent > WIDE_DIGITS ? 0 : (size + divisor / 2) / divisor;
    }
    *scaled = size > INT64_MAX ? 0 : (int64_t)(number.digits < 0 ? -size : size);
    return size <= INT64_MAX;
}

bool decimal_is_whole(Decimal number)
{
    return number.exponent >= 0 ||
           number.digits % power_of_ten(MIN(-number.exponent, MAX_DIGITS)) == 0;
}
