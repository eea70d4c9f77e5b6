#include "analysis/studies/capacity/search_axis.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "analysis/common/verdict.h"
#include "sim/base/text.h"

/* Rates are round numbers: 1.00, 1.01, ... 2.00, 2.02, ... 5.00, 5.05, ... 10.0, 10.1, ... */
enum {
    INDEX_OF_TWO = 100,
    INDEX_OF_FIVE = 250,
    INDEXES_PER_DECADE = 350
};

enum {
    TWO_WAY = MISSED_HIT_RATE | MISSED_THROUGHPUT
};

static const SearchAxis axes[] = {
    {FIND_REPLICAS, "replicas", false, TWO_WAY},
    {FIND_KV_BLOCKS, "kv-blocks", false, TWO_WAY},
    {FIND_RATE_SCALE, "rate-scale", true, TWO_WAY},
    {FIND_MAX_CONCURRENCY, "max-concurrency", true, TWO_WAY | MISSED_BY_REJECTING},
    {FIND_CLIENTS, "clients", true, TWO_WAY},
    {FIND_SESSIONS, "sessions", true, TWO_WAY},
};

const SearchAxis *search_axis_find(const char *option)
{
    for (size_t i = 0; i < COUNT_OF(axes); i++) {
        if (strcmp(axes[i].option, option) == 0) {
            return &axes[i];
        }
    }
    return NULL;
}

static double rate_at(int64_t index)
{
    const double decade = floor((double)index / INDEXES_PER_DECADE);
    const double within = (double)index - decade * INDEXES_PER_DECADE;
    const double digits =
        100 + within + MAX(0, within - INDEX_OF_TWO) + 3 * MAX(0, within - INDEX_OF_FIVE);
    /* Dividing by a whole power of ten gives the double that the decimal would be read as. */
    return decade >= 2 ? digits * pow(10, decade - 2) : digits / pow(10, 2 - decade);
}

static int64_t index_of_rate(double rate)
{
    const double decade = floor(log10(rate));
    const double digits = rate / pow(10, decade - 2);
    const double within =
        MIN(digits, 200) - 100 + MAX(0, MIN(digits, 500) - 200) / 2 + MAX(0, digits - 500) / 5;
    return llround(decade * INDEXES_PER_DECADE + within);
}

double search_axis_value(const SearchAxis *axis, int64_t index)
{
    if (axis->kind == FIND_RATE_SCALE) {
        return rate_at(index);
    }
    return (double)(axis->more_is_harder ? index : -index);
}

int64_t search_axis_index(const SearchAxis *axis, double value)
{
    if (axis->kind == FIND_RATE_SCALE) {
        return index_of_rate(value);
    }
    return llround(axis->more_is_harder ? value : -value);
}

int64_t search_axis_step(const SearchAxis *axis, int64_t index, double factor)
{
    const double value = search_axis_value(axis, index);
    const int64_t turned =
        search_axis_index(axis, axis->more_is_harder ? value * factor : value / factor);
    return factor > 1 ? MAX(turned, index + 1) : MIN(turned, index - 1);
}

const char *search_axis_show(Arena *arena, const SearchAxis *axis, double value)
{
    return axis->kind == FIND_RATE_SCALE && !isnan(value) ? text_format(arena, "%g", value)
                                                          : show_count(arena, value);
}

const char *search_axis_phrase(Arena *arena, const SearchAxis *axis, double value)
{
    switch (axis->kind) {
    case FIND_REPLICAS:
        return show_counted(arena, value, "replica");
    case FIND_KV_BLOCKS:
        return show_counted(arena, value, "KV block");
    case FIND_RATE_SCALE:
        return text_format(arena, "%g times the rate", value);
    case FIND_MAX_CONCURRENCY:
        return text_format(arena, "a cap of %s in flight", show_count(arena, value));
    case FIND_SESSIONS:
        return show_counted(arena, value, "session");
    default:
        return show_counted(arena, value, "client");
    }
}
