&cup
  rate = {{rate}}
  room = {{room}}
/
