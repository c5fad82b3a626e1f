endpoints:
  relapse: {time: days, event: status, unit: days, positive: [relapse], competing: [died], entry: entry}
