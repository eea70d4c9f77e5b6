#include "analysis/render/html/scale.h"

#include <math.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    MAX_STEPS = 6,
    LOG_RATIO = 30
};

static const double SMALLEST = 1e-12, LARGEST = 1e24;
static const double PLACE_OF_MAX = 3.6;

typedef struct {
    const char *name; /* NULL for a plain number */
    double size;
} AxisUnit;

bool scale_takes(double value)
{
    return fabs(value) < LARGEST;
}

static AxisUnit unit_for(ShowFunction *show, double max, bool is_log)
{
    if (show == show_share) {
        return (AxisUnit){"%", 0.01};
    }
    if (show == show_bytes) {
        return max >= 0x1p42 && !is_log ? (AxisUnit){"TiB", 0x1p40} : (AxisUnit){"GiB", 0x1p30};
    }
    if (show != show_time) {
        return (AxisUnit){NULL, 1};
    }
    if (max < 1) {
        return (AxisUnit){"ms", 1e-3};
    }
    if (max < 600 || is_log) {
        return (AxisUnit){"s", 1};
    }
    return max < 4 * 3600 ? (AxisUnit){"min", 60} : (AxisUnit){"h", 3600};
}

static void add_tick(Arena *arena, Scale *scale, double units, AxisUnit unit)
{
    static const char *const suffixes[] = {"", "k", "M", "G", "T"};
    const double value = units * unit.size;
    const double slack = 1e-9 * (scale->is_log ? value : scale->high - scale->low);
    size_t power = 0;
    for (; power + 1 < COUNT_OF(suffixes) && fabs(units) >= 1000; power++) {
        units /= 1000;
    }
    if (value >= scale->low - slack && value <= scale->high + slack) {
        VECTOR_PUSH(arena, &scale->ticks,
                    (Tick){value, text_format(arena, "%g%s", units, suffixes[power])});
    }
}

/* The least of 1, 2 and 5 times a power of ten that is `least` or more. */
static double round_step(double min)
{
    const double power = pow(10, floor(log10(min)));
    return power * (min <= power ? 1 : min <= 2 * power ? 2 : min <= 5 * power ? 5 : 10);
}

static void add_linear_ticks(Arena *arena, Scale *scale, AxisUnit unit, double min_step,
                             bool rounded)
{
    const double step =
        round_step(fmax((scale->high - scale->low) / unit.size / MAX_STEPS, min_step));
    const double first = floor(scale->low / unit.size / step);
    if (rounded) {
        scale->low = first * step * unit.size;
        /* A value just past a tick is not worth another. */
        scale->high =
            fmax(scale->high, ceil(scale->high / unit.size / step - 0.2) * step * unit.size);
    }
    for (int i = 0; i <= MAX_STEPS + 2; i++) {
        add_tick(arena, scale, (first + i) * step, unit);
    }
}

static void add_log_ticks(Arena *arena, Scale *scale, AxisUnit unit)
{
    const int first = (int)floor(log10(scale->low / unit.size));
    const int last = (int)ceil(log10(scale->high / unit.size));
    for (int power = first; power <= last; power += 1 + (last - first) / (MAX_STEPS + 2)) {
        add_tick(arena, scale, pow(10, power), unit);
        if (scale->high / scale->low < 1000) {
            add_tick(arena, scale, 3 * pow(10, power), unit);
        }
    }
}

Scale scale_fit(Arena *arena, const ChartAxis *axis, double min, double max, bool rounded)
{
    Scale scale = {.low = min / 1.25,
                   .high = max * 1.25,
                   .is_log = axis->may_be_log && min > SMALLEST && max > LOG_RATIO * min};
    if (!scale.is_log) {
        scale.low = fmin(min, scale_takes(axis->min) ? axis->min : 0);
        scale.high = fmax(max, scale_takes(axis->max) ? axis->max : 0);
    }
    if (scale.high - scale.low < SMALLEST * fmax(1, fabs(scale.high))) {
        scale.high = scale.low + fmax(1, fabs(scale.low));
    }
    const AxisUnit unit = unit_for(axis->show, scale.high, scale.is_log);
    for (size_t i = 0; i < axis->tick_count; i++) {
        VECTOR_PUSH(arena, &scale.ticks, (Tick){axis->ticks[i], axis->show(arena, axis->ticks[i])});
    }
    if (scale.is_log) {
        add_log_ticks(arena, &scale, unit);
    } else if (axis->tick_count == 0) {
        add_linear_ticks(arena, &scale, unit, axis->show == show_count ? 1 : 0, rounded);
    }
    scale.title = text_format(arena, "%s%s%s", axis->title,
                              unit.name != NULL ? text_format(arena, " (%s)", unit.name) : "",
                              scale.is_log ? ", log scale" : "");
    return scale;
}

double scale_percent(const Scale *scale, double value)
{
    const double along = scale->is_log ? log(value / scale->low) / log(scale->high / scale->low)
                                       : (value - scale->low) / (scale->high - scale->low);
    return 100 * fmin(fmax(along, 0), 1);
}

double percentile_place(double share)
{
    return share >= 1 ? PLACE_OF_MAX : fmin(-log10(1 - share), PLACE_OF_MAX);
}

const char *show_percentile(Arena *arena, double place)
{
    return place >= PLACE_OF_MAX ? "max" : text_format(arena, "p%.3g", 100 * (1 - pow(10, -place)));
}
