#include "analysis/render/change.h"

#include <math.h>

#include "analysis/common/metrics.h"

static const char *show_change(Arena *arena, ShowFunction *show, double first, double change)
{
    if (show == show_share) {
        return fabs(change) < 0.0005 ? NULL : text_format(arena, "%+.1f pt", 100 * change);
    }
    if (first <= 0) {
        return text_format(arena, "%s%s", change > 0 ? "+" : "", show(arena, change));
    }
    const double percent = 100 * change / first;
    if (percent >= 900) {
        return text_format(arena, "x%s", show_number(arena, change / first + 1));
    }
    const int decimals = fabs(percent) < 10 || (percent < -99 && percent > -100);
    return fabs(percent) < 0.05 ? NULL : text_format(arena, "%+.*f%%", decimals, percent);
}

TableCell change_of(Arena *arena, const char *path, ShowFunction *show, double first, double value)
{
    const double change = value - first;
    if (!isfinite(change) || change == 0) {
        return (TableCell){0};
    }
    TableCell cell = {.text = show_change(arena, show, first, change)};
    const Metric *metric = metric_find(arena, path, &(KvsimError){0});
    if (metric != NULL &&
        fabs(change) > fmax(metric->tolerance.relative * first, metric->tolerance.absolute)) {
        cell.style = metric_badness(metric) * change > 0 ? STYLE_BAD : STYLE_GOOD;
    }
    return cell;
}
