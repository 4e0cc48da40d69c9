! Newton's law of cooling. Reads model.in and writes a table to model.out.
program model
  implicit none
  double precision :: rate, room
  integer :: minute
  namelist /cup/ rate, room

  open (10, file='model.in', status='old')
  read (10, nml=cup)

  open (11, file='model.out')
  write (11, '(a8, a16)') 'minute', 'temperature'
  do minute = 0, 60
    write (11, '(i8, es16.7)') minute, room + (90 - room)*exp(-rate*minute)
  end do
  print *, 'Normal end'
end program model
