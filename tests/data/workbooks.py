"""Writes logger.xlsx and uncalculated.xlsx into the current directory."""

from datetime import datetime

from openpyxl import Workbook
from openpyxl.chart import LineChart, Reference

book = Workbook()
sheet = book.active
sheet.append(["time", "q"])
for time, value in [("00:30", 1.5), ("00:59:59.995", 2.5), ("01:30", 3.5)]:
    sheet.append([datetime.fromisoformat(f"2020-06-01 {time}"), value])
sheet.row_dimensions[3].hidden = True
chart = LineChart()
chart.add_data(Reference(sheet, min_col=2, min_row=2, max_row=4))
book.create_chartsheet("Plot", 0).add_chart(chart)
book.save("logger.xlsx")

book = Workbook()
for row in [["q"], [1.5], ["=A2*2"], [3.5]]:
    book.active.append(row)
book.save("uncalculated.xlsx")
