/* Charts, drawn here so that they need no script and print as they look. Places are percentages:
 * a chart takes any width, and its text stays the same size. */
#ifndef ANALYSIS_RENDER_HTML_CHART_H
#define ANALYSIS_RENDER_HTML_CHART_H

#include "analysis/render/html/markup.h"
#include "analysis/render/html/scale.h"

enum {
    MAX_SERIES_POINTS = 400
};

typedef enum {
    DRAW_LINE,
    DRAW_DOTS,
    DRAW_LINE_AND_DOTS,
    DRAW_AREA,
    DRAW_COLUMNS
} Drawing;

typedef struct {
    double x, y;
    double base;       /* of a stacked area: it is drawn `y` above this */
    const char *note;  /* shown on hover; may be NULL */
    const char *label; /* rings the point, and names it in the legend; may be NULL */
} ChartPoint;

typedef struct {
    const char *name;
    const char *look; /* classes: a colour, and perhaps a shade or a dash */
    Drawing drawing;
    VECTOR(ChartPoint) points;
} ChartSeries;

/* A level to read the series against. */
typedef struct {
    const char *label;
    double y;
} ChartRule;

typedef struct {
    const char *title;
    ChartAxis x, y;
    bool is_scatter; /* hovering finds one point, not one of each series */
    VECTOR(ChartSeries *) series;
    VECTOR(ChartRule) rules;
} Chart;

NEVER_NULL ChartSeries *chart_series(Html *html, Chart *chart, const char *name, const char *look,
                                     Drawing drawing);
/* Named and coloured for the object's "policy". */
NEVER_NULL ChartSeries *chart_policy_series(Html *html, Chart *chart, const cJSON *object,
                                            Drawing drawing);
/* These two pass over what is not a number. */
void chart_point(Html *html, ChartSeries *series, ChartPoint point);
void chart_rule(Html *html, Chart *chart, const char *label, double y);
/* A point for each object of an array. */
void chart_points(Html *html, ChartSeries *series, const cJSON *objects, const char *x_path,
                  const char *y_path);
/* Adds it to the page, unless it has no points. A long series keeps its peaks and troughs. */
void chart_finish(Html *html, Chart *chart);

/* ---- Named values, as bars from one zero line ---- */

typedef struct {
    const char *name, *look;
    double value;
    const char *shown;
    TableCell aside;
} ChartBar;

typedef struct {
    const char *title; /* says what is measured */
    VECTOR(ChartBar) bars;
} BarChart;

/* Passes over a bar whose value is not a number. */
void bars_add(Html *html, BarChart *bars, ChartBar bar);
void bars_finish(Html *html, const BarChart *bars);

typedef struct {
    const char *name, *path, *look;
} Portion;

/* A bar for each portion of an object, but for those that are absent or 0. */
void bars_of_portions(Html *html, const char *title, const cJSON *object, const Portion *portions,
                      size_t count, ShowFunction *show);

#endif
