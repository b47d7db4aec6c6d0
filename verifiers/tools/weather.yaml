keywords: [weather, forecast, temperature, rain, snow, wind, humidity, climate, storm, uv, pollen, sunrise, sunset, tide]
fallback:
  result:
    location: &place = arg(["location", "city", "city_name", "place", "zip_code"], "London")
    condition: &sky = pick(["clear", "partly cloudy", "overcast", "light rain"])
    temperature_celsius: = whole(4, 30)
tools:
  get_weather:
    aliases: [get_current_weather, current_weather, check_weather, get_temperature]
    let:
      celsius: &celsius = whole(6, 30)
      imperial: &imperial = arg(["unit", "units", "format"], "celsius") | lower in ["fahrenheit", "f", "imperial"]
    result:
      location: *place
      temperature: = (celsius * 9 / 5 + 32) | round(1) if imperial else celsius
      unit: &unit = "fahrenheit" if imperial else "celsius"
      condition: *sky
      humidity_percent: = whole(40, 90)
      wind_kph: = whole(2, 35)
  get_weather_forecast:
    aliases: [get_forecast, weather_forecast, get_n_day_weather_forecast]
    let: {celsius: *celsius, imperial: *imperial, base: = celsius * 9 // 5 + 32 if imperial else celsius}
    result:
      location: *place
      unit: *unit
      forecast:
        $repeat: = number(["days", "num_days", "number_of_days"], 3)
        $item: {date: = day(index), high: '= base + whole(1, 5)', low: '= base - whole(2, 6)', condition: *sky}
  get_hourly_forecast:
    let: {celsius: *celsius}
    result:
      location: *place
      hours:
        $repeat: = number(["hours"], 6)
        $item: {hours_ahead: = index + 1, temperature_celsius: '= celsius + whole(-1, 1)', rain_chance_percent: '= whole(0, 6) * 5'}
  get_historical_weather:
    aliases: [get_weather_history]
    let: {celsius: *celsius}
    result:
      location: *place
      date: = arg(["date"], day(-7))
      high_celsius: = celsius + whole(1, 5)
      low_celsius: = celsius - whole(2, 6)
      precipitation_mm: = real(0, 9, 1)
  get_air_quality:
    aliases: [get_air_quality_index]
    let:
      aqi: = whole(12, 150)
    result:
      location: *place
      aqi: = aqi
      category: = "good" if aqi <= 50 else ("moderate" if aqi <= 100 else "unhealthy for sensitive groups")
  get_uv_index:
    let:
      uv: = whole(0, 10)
    result:
      location: *place
      uv_index: = uv
      risk: = "low" if uv < 3 else ("moderate" if uv < 6 else ("high" if uv < 8 else "very high"))
  get_weather_alerts:
    result:
      location: *place
      alerts:
        $repeat: = whole(0, 1)
        $item: {event: '= pick(["High wind", "Heavy rain", "Dense fog"])', severity: '= pick(["minor", "moderate"])', expires: = day(1)}
  get_sunrise_sunset:
    aliases: [get_sunrise_sunset_times]
    result:
      location: *place
      sunrise: = "0" ~ whole(5, 7) ~ ":" ~ whole(10, 59)
      sunset: = whole(17, 20) ~ ":" ~ whole(10, 59)
  get_pollen_count:
    result:
      location: *place
      level: = pick(["low", "moderate", "high"])
      main_source: = pick(["grass", "birch", "ragweed"])
