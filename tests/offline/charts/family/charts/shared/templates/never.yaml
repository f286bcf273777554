{{ fail "A library chart renders nothing." }}
