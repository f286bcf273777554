{small: null, absent: null, large: null, global: {limits: null}, cache: {memory: null, port: {number: null, other: null}}}
