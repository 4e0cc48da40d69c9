! A catchment as a soil store that feeds a quick and a slow reservoir.
! Reads its parameters from river.in and the weather from weather.csv, and writes the daily flow to river.out.
program river
  implicit none
  double precision :: capacity, shape, quick_share, quick_days, slow_days
  double precision :: rain, evaporation, runoff, soil, quick, slow, from_quick, from_slow
  integer :: day, status
  namelist /catchment/ capacity, shape, quick_share, quick_days, slow_days

  open (10, file='river.in', status='old')
  read (10, nml=catchment)
  open (11, file='weather.csv', status='old')
  read (11, *)
  open (12, file='river.out')
  write (12, '(a6, a16)') 'day', 'flow'

  soil = 0.7d0*capacity
  quick = 1
  slow = 0.6d0*slow_days
  do
    read (11, *, iostat=status) day, rain, evaporation
    if (status /= 0) exit
    runoff = max(rain*(soil/capacity)**shape, soil + rain - capacity)
    soil = (soil + rain - runoff)*exp(-evaporation/capacity)
    quick = quick + quick_share*runoff
    slow = slow + (1 - quick_share)*runoff
    from_quick = quick*(1 - exp(-1/quick_days))
    from_slow = slow*(1 - exp(-1/slow_days))
    quick = quick - from_quick
    slow = slow - from_slow
    write (12, '(i6, es16.7)') day, from_quick + from_slow
  end do
end program river
