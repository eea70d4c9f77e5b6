#include "analysis/common/units.h"

#include <math.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

const char *show_count(Arena *arena, double count)
{
    if (!isfinite(count)) {
        return "-";
    }
    if (fabs(count) >= 1e18) {
        return text_format(arena, "%.2e", count);
    }
    const char *digits = text_format(arena, "%.0f", fabs(round(count)));
    Text text = {.arena = arena};
    text_add_bytes(&text, "-", round(count) < 0);
    for (size_t left = strlen(digits); left > 0; left--) {
        text_add_bytes(&text, digits++, 1);
        text_add_bytes(&text, ",", left % 3 == 1 && left > 1);
    }
    return text_string(&text);
}

const char *show_number(Arena *arena, double value)
{
    const double size = fabs(value);
    if (!isfinite(value) || size >= 99.95 || size == 0) {
        return show_count(arena, value);
    }
    if (size < 1e-4) {
        return text_format(arena, "%.2e", value);
    }
    /* The factor sends what rounds up to the next power of ten along with it. */
    const int decimals = 2 - (int)floor(log10(size / 0.9995));
    return text_format(arena, "%.*f", decimals, value);
}

const char *show_share(Arena *arena, double share)
{
    if (!isfinite(share)) {
        return "-";
    }
    return share > 0 && share < 0.0005 ? "<0.1%" : text_format(arena, "%.1f%%", 100 * share);
}

typedef struct {
    const char *name;
    double size;
    double below; /* the next unit takes over at this many */
} Unit;

static const char *in_units(Arena *arena, double value, const Unit *units, size_t count)
{
    if (!isfinite(value)) {
        return "-";
    }
    size_t i = 0;
    while (i + 1 < count && fabs(value) / units[i].size >= units[i].below - 0.5) {
        i++;
    }
    const bool whole = i == 0 && value == trunc(value);
    return text_format(arena, "%s %s",
                       (whole ? show_count : show_number)(arena, value / units[i].size),
                       units[i].name);
}

const char *show_time(Arena *arena, double time_s)
{
    static const Unit units[] = {{"ns", 1e-9, 1000}, {"us", 1e-6, 1000}, {"ms", 1e-3, 1000},
                                 {"s", 1, 600},      {"min", 60, 120},   {"h", 3600, 72},
                                 {"d", 86400, 0}};
    return time_s == 0 ? "0 s" : in_units(arena, time_s, units, COUNT_OF(units));
}

const char *show_bytes(Arena *arena, double bytes)
{
    static const Unit units[] = {{"B", 1, 1024},        {"KiB", 0x1p10, 1024},
                                 {"MiB", 0x1p20, 1024}, {"GiB", 0x1p30, 1024},
                                 {"TiB", 0x1p40, 1024}, {"PiB", 0x1p50, 0}};
    return in_units(arena, bytes, units, COUNT_OF(units));
}

const char *show_bytes_si(Arena *arena, double bytes)
{
    static const Unit units[] = {{"B", 1, 1000},    {"kB", 1e3, 1000},  {"MB", 1e6, 1000},
                                 {"GB", 1e9, 1000}, {"TB", 1e12, 1000}, {"PB", 1e15, 0}};
    return in_units(arena, bytes, units, COUNT_OF(units));
}

const char *show_capacity(Arena *arena, double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    for (; unit + 1 < COUNT_OF(units) && bytes >= 1000; unit++) {
        bytes /= 1000;
    }
    return isnan(bytes) ? "-" : text_format(arena, "%.4g %s", bytes, units[unit]);
}

const char *show_counted(Arena *arena, double count, const char *noun)
{
    return text_format(arena, "%s %s%s", show_count(arena, count), noun, count == 1 ? "" : "s");
}

const char *show_money(Arena *arena, double dollars)
{
    const double size = fabs(dollars);
    const char *sign = dollars < 0 ? "-" : "";
    if (!isfinite(dollars)) {
        return "-";
    }
    if (size < 0.1 && fabs(100 * size - round(100 * size)) > 1e-9) {
        return text_format(arena, "%s$%s", sign, show_number(arena, size));
    }
    return size >= 99.5 || fabs(size - round(size)) < 0.005
               ? text_format(arena, "%s$%s", sign, show_count(arena, size))
               : text_format(arena, "%s$%.2f", sign, size);
}
