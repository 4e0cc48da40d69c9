! Influenza in a school of 763 boys: the SIR equations, counted with negative binomial noise.
!
! Reads  &epidemic beta=..., gamma=..., phi_inv=..., seed=... /  on stdin.
! Prints a table of the number in bed on days 1 to 14.
program sir
  implicit none
  integer, parameter :: dp = kind(1.0d0), long = selected_int_kind(18)
  integer, parameter :: days = 14, steps_in_day = 40
  real(dp), parameter :: boys = 763, step = 1.0_dp / steps_in_day
  real(dp) :: beta, gamma, phi_inv
  integer :: seed
  namelist /epidemic/ beta, gamma, phi_inv, seed

  real(dp) :: state(2), a(2), b(2), c(2), d(2), mean
  integer(long) :: streams(2)
  integer :: day, substep

  read (*, nml=epidemic)
  phi_inv = max(phi_inv, 1.0e-9_dp)
  streams = 1 + mod(int(seed, long) * (/ 69069_long, 1664525_long /), 2147483398_long)

  state = (/ boys - 1, 1.0_dp /)
  write (*, '(a5, a9)') 'day', 'in_bed'
  do day = 1, days
    do substep = 1, steps_in_day
      a = rate(state)
      b = rate(state + step / 2 * a)
      c = rate(state + step / 2 * b)
      d = rate(state + step * c)
      state = state + step / 6 * (a + 2 * b + 2 * c + d)
    end do
    mean = state(2) * phi_inv * gamma_variate(1 / phi_inv)
    write (*, '(i5, i9)') day, poisson(mean)
  end do

contains

  ! The change in the susceptible and the infected.
  function rate(at)
    real(dp), intent(in) :: at(2)
    real(dp) :: rate(2), infections
    infections = beta * at(1) * at(2) / boys
    rate = (/ -infections, infections - gamma * at(2) /)
  end function rate

  ! L'Ecuyer's (1988) combined generator, so that a seed means the same under every compiler.
  function uniform()
    real(dp) :: uniform
    streams = mod(streams * (/ 40014_long, 40692_long /), (/ 2147483563_long, 2147483399_long /))
    uniform = real(1 + modulo(streams(1) - streams(2), 2147483562_long), dp) / 2147483563.0_dp
  end function uniform

  function normal()
    real(dp) :: normal, radius
    radius = sqrt(-2 * log(uniform()))
    normal = radius * cos(8 * atan(1.0_dp) * uniform())
  end function normal

  ! Marsaglia and Tsang's (2000) method, for the shape plus one; the last line takes the one off again.
  function gamma_variate(form)
    real(dp), intent(in) :: form
    real(dp) :: gamma_variate, level, z, cube
    level = form + 2.0_dp / 3
    do
      z = normal()
      cube = (1 + z / sqrt(9 * level))**3
      if (cube <= 0) cycle
      if (log(uniform()) < z**2 / 2 + level * (1 - cube + log(cube))) exit
    end do
    gamma_variate = level * cube * uniform()**(1 / form)
  end function gamma_variate

  ! The number of arrivals, at a rate of one, within the given time.
  function poisson(time)
    real(dp), intent(in) :: time
    integer :: poisson
    real(dp) :: elapsed
    poisson = 0
    elapsed = -log(uniform())
    do while (elapsed < time)
      poisson = poisson + 1
      elapsed = elapsed - log(uniform())
    end do
  end function poisson

end program sir
