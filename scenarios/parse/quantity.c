#include "scenarios/parse/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "scenarios/parse/words.h"

/* Reads a decimal number, and returns what follows it, or NULL. */
static const char *read_decimal(const char *text, double *value)
{
    text += strspn(text, " ");
    char *end = NULL;
    *value = strtod(text, &end);
    const size_t length = (size_t)(end - text);
    if (length == 0 || strspn(text, "+-.0123456789eE") < length) {
        return NULL;
    }
    return end + strspn(end, " ");
}

/* Each scale is what a unit multiplies by, or 0 for a unit that is not known. */

static double time_scale(const char *unit)
{
    static const struct {
        const char *names;
        double seconds;
    } units[] = {{"ns", 1e-9}, {"us|\xC2\xB5s", 1e-6}, {"ms", 1e-3},
                 {"s|sec", 1}, {"m|min", 60},          {"h", 3600},
                 {"d", 86400}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (words_include(units[i].names, '|', unit)) {
            return units[i].seconds;
        }
    }
    return 0;
}

static double prefix_scale(char prefix, bool binary)
{
    static const char prefixes[] = "kmgtp";
    const char *found = strchr(prefixes, tolower((unsigned char)prefix));
    return found != NULL ? pow(binary ? 1024 : 1000, (double)(found - prefixes + 1)) : 0;
}

/* vLLM's single letters: decimal in lower case, binary in upper case. */
static double letter_scale(const char *unit)
{
    return unit[1] == '\0' ? prefix_scale(unit[0], isupper((unsigned char)unit[0])) : 0;
}

static double bytes_scale(const char *unit)
{
    if (strcmp(unit, "B") == 0 || strcmp(unit, "B/s") == 0) {
        return 1;
    }
    const char *rest = unit + 1;
    if (strcasecmp(rest, "iB") == 0 || strcasecmp(rest, "iB/s") == 0 || strcmp(rest, "i") == 0) {
        return prefix_scale(unit[0], true);
    }
    /* "Gb" would be gigabits, which is an easy slip of a factor of eight. */
    const bool all_lower = islower((unsigned char)unit[0]) && strcmp(rest, "b") == 0;
    if (strcmp(rest, "B") == 0 || strcmp(rest, "B/s") == 0 || all_lower) {
        return prefix_scale(unit[0], false);
    }
    return letter_scale(unit);
}

static double unit_scale(OptionType type, const char *unit)
{
    switch (type) {
    case OPTION_SHARE:
        return strcmp(unit, "%") == 0 ? 0.01 : 0;
    case OPTION_BYTES:
        return bytes_scale(unit);
    case OPTION_TIME:
        return time_scale(unit);
    default:
        return 0;
    }
}

static const char *expectation(OptionType type)
{
    switch (type) {
    case OPTION_INTEGER:
        return "a whole number";
    case OPTION_SHARE:
        return "a share, such as 0.1 or 10%";
    case OPTION_BYTES:
        return "a size, such as 80GiB or 4TB";
    case OPTION_TIME:
        return "a time, such as 500ms, 90s or 15m";
    default:
        return "a number";
    }
}

/* Fifteen digits survive being printed as JSON, so an echoed value is the very same value. */
static double to_fifteen_digits(double value)
{
    if (value == trunc(value) && fabs(value) < 1e15) {
        return value == 0 ? 0 : value;
    }
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", value);
    return strtod(digits, NULL);
}

static bool finish(OptionType type, const char *text, double scale, double *value,
                   KvsimError *error)
{
    *value = to_fifteen_digits(type == OPTION_BYTES ? round(*value * scale) : *value * scale);
    if (scale == 0 || !isfinite(*value) || (type == OPTION_INTEGER && *value != trunc(*value))) {
        return FAIL(error, "'%.60s' is not %s", text, expectation(type));
    }
    return true;
}

bool quantity_parse(OptionType type, const char *text, double *value, KvsimError *error)
{
    const char *unit = read_decimal(text, value);
    const double scale = unit == NULL ? 0 : *unit == '\0' ? 1 : unit_scale(type, unit);
    return finish(type, text, scale, value, error);
}

bool quantity_parse_tokens(const char *text, double *value, KvsimError *error)
{
    const char *unit = read_decimal(text, value);
    const double scale = unit == NULL ? 0 : *unit == '\0' ? 1 : letter_scale(unit);
    return finish(OPTION_INTEGER, text, scale, value, error);
}
