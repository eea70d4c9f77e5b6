/* Where a result goes, and how the work is done. None of these changes a result. */
#include "scenarios/parse/options.h"

static const Option output_rows[] = {
    {.name = "json",
     .type = OPTION_BOOL,
     .flags = OPTION_NO_ECHO,
     .help = "print the result as JSON"},
    {.name = "out",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "write the result to a file, as JSON"},
    {.name = "quiet",
     .type = OPTION_BOOL,
     .flags = OPTION_NO_ECHO,
     .help = "show no progress and no warnings"},
};
const OptionGroup options_output = {"output", "Output", NULL, output_rows, COUNT_OF(output_rows)};

static const Option html_rows[] = {
    {.name = "html",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "write the result as one self-contained page, with charts"},
};
const OptionGroup options_html = {"html", "Output", NULL, html_rows, COUNT_OF(html_rows)};

static const Option report_rows[] = {
    {.name = "out", .type = OPTION_PATH, .flags = OPTION_NO_ECHO, .help = "the page to write"},
};
const OptionGroup options_report = {"report", "Output", NULL, report_rows, COUNT_OF(report_rows)};

static const Option requests_rows[] = {
    {.name = "requests",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "write a CSV row for each request and policy"},
};
const OptionGroup options_requests = {"requests", "Output", NULL, requests_rows,
                                      COUNT_OF(requests_rows)};

static const Option looks_rows[] = {
    {.name = "timeline",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "write blocks, queue depth and preemptions over time, as CSV"},
    {.name = "perfetto",
     .type = OPTION_PATH,
     .flags = OPTION_NO_ECHO,
     .help = "write request lifetimes and counters in the Chrome trace format"},
    {.name = "timeline-interval",
     .type = OPTION_TIME,
     .flags = OPTION_NO_ECHO,
     .min = 1e-6,
     .max = 1e9,
     .help = "between the samples of those two (default: a round time that gives at most 1,000)"},
    {.name = "explain",
     .type = OPTION_INTEGER,
     .flags = OPTION_NO_ECHO,
     .unit = "ID",
     .help = "tell one request's story: what it waited for, what it hit, why it was preempted"},
};
const OptionGroup options_looks = {"looks", "Output", NULL, looks_rows, COUNT_OF(looks_rows)};

static const Option jobs_rows[] = {
    {.name = "jobs",
     .type = OPTION_INTEGER,
     .flags = OPTION_NO_ECHO,
     .min = 1,
     .max = 1024,
     .help = "threads to use (default: one for each processor)"},
};
const OptionGroup options_jobs = {"jobs", "Output", NULL, jobs_rows, COUNT_OF(jobs_rows)};
