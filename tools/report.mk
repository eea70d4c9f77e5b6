# The report's style sheet and script are compiled in.
REPORT_SCRIPT := analysis/report/html/report.js
$(eval $(call EMBED,report,analysis/report/html/report.css $(REPORT_SCRIPT)))
