#include "analysis/studies/capacity/knob.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "analysis/common/verdict.h"
#include "sim/base/text.h"

/* Rates are round numbers: 1.00, 1.01, ... 2.00, 2.02, ... 5.00, 5.05, ... 10.0, 10.1, ... */
enum {
    NOTCH_OF_TWO = 100,
    NOTCH_OF_FIVE = 250,
    NOTCHES_PER_DECADE = 350
};

static const Knob knobs[] = {
    {KNOB_REPLICAS, "replicas", false, MISSED_HIT_RATE},
    {KNOB_KV_BLOCKS, "kv-blocks", false, 0},
    {KNOB_RATE_SCALE, "rate-scale", true, MISSED_THROUGHPUT},
    {KNOB_MAX_CONCURRENCY, "max-concurrency", true, MISSED_THROUGHPUT | MISSED_BY_REJECTING},
    {KNOB_CLIENTS, "clients", true, MISSED_THROUGHPUT},
};

const Knob *knob_find(const char *option)
{
    for (size_t i = 0; i < COUNT_OF(knobs); i++) {
        if (strcmp(knobs[i].option, option) == 0) {
            return &knobs[i];
        }
    }
    return NULL;
}

static double rate_at(int64_t notch)
{
    const double decade = floor((double)notch / NOTCHES_PER_DECADE);
    const double within = (double)notch - decade * NOTCHES_PER_DECADE;
    const double digits =
        100 + within + MAX(0, within - NOTCH_OF_TWO) + 3 * MAX(0, within - NOTCH_OF_FIVE);
    /* Dividing by a whole power of ten gives the double that the decimal would be read as. */
    return decade >= 2 ? digits * pow(10, decade - 2) : digits / pow(10, 2 - decade);
}

static int64_t notch_of_rate(double rate)
{
    const double decade = floor(log10(rate));
    const double digits = rate / pow(10, decade - 2);
    const double within =
        MIN(digits, 200) - 100 + MAX(0, MIN(digits, 500) - 200) / 2 + MAX(0, digits - 500) / 5;
    return llround(decade * NOTCHES_PER_DECADE + within);
}

double knob_value(const Knob *knob, int64_t notch)
{
    if (knob->kind == KNOB_RATE_SCALE) {
        return rate_at(notch);
    }
    return (double)(knob->more_is_harder ? notch : -notch);
}

int64_t knob_notch(const Knob *knob, double value)
{
    if (knob->kind == KNOB_RATE_SCALE) {
        return notch_of_rate(value);
    }
    return llround(knob->more_is_harder ? value : -value);
}

int64_t knob_turn(const Knob *knob, int64_t notch, double factor)
{
    const double value = knob_value(knob, notch);
    const int64_t turned = knob_notch(knob, knob->more_is_harder ? value * factor : value / factor);
    return factor > 1 ? MAX(turned, notch + 1) : MIN(turned, notch - 1);
}

const char *knob_show(Arena *arena, const Knob *knob, double value)
{
    return knob->kind == KNOB_RATE_SCALE && !isnan(value) ? text_format(arena, "%g", value)
                                                          : show_count(arena, value);
}

const char *knob_phrase(Arena *arena, const Knob *knob, double value)
{
    switch (knob->kind) {
    case KNOB_REPLICAS:
        return show_counted(arena, value, "replica");
    case KNOB_KV_BLOCKS:
        return show_counted(arena, value, "KV block");
    case KNOB_RATE_SCALE:
        return text_format(arena, "%g times the rate", value);
    case KNOB_MAX_CONCURRENCY:
        return text_format(arena, "a cap of %s in flight", show_count(arena, value));
    default:
        return show_counted(arena, value, "client");
    }
}
