&catchment
  capacity = {{capacity}}
  shape = {{shape}}
  quick_share = {{quick_share}}
  quick_days = {{quick_days}}
  slow_days = {{slow_days}}
/
