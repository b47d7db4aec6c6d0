keywords: [geography, country, coordinate, latitude, longitude, geocode, map, distance, direction, population, elevation, address, postal, nearby, earthquake]
fallback:
  result:
    location: &place = arg(["location", "address", "city", "place", "country"], "Ashvale")
    latitude: &latitude = number(["latitude", "lat"], real(-50, 60, 4))
    longitude: &longitude = number(["longitude", "lon", "lng"], real(-170, 170, 4))
tools:
  get_coordinates:
    aliases: [geocode, geocode_address]
    let:
      place: *place
      point: '= {"london": [51.5074, -0.1278], "paris": [48.8566, 2.3522], "new york": [40.7128, -74.006], "tokyo": [35.6762, 139.6503], "sydney": [-33.8688, 151.2093], "berlin": [52.52, 13.405], "los angeles": [34.0522, -118.2437], "san francisco": [37.7749, -122.4194]}[place | lower | split(",") | first] | default([real(-50, 60, 4), real(-170, 170, 4)])'
    result: {location: = place, latitude: '= point[0]', longitude: '= point[1]'}
  reverse_geocode:
    result:
      latitude: *latitude
      longitude: *longitude
      address: &street = whole(1, 240) ~ " " ~ pick(["Mill Lane", "Harbor Road", "Station Street", "Orchard Avenue"])
  calculate_distance:
    aliases: [get_distance]
    let: {km: '= whole(15, 1200)'}
    result:
      origin: &origin = arg(["origin", "from", "start", "start_location", "source", "location1"], "Ashvale")
      destination: &destination = arg(["destination", "to", "end", "end_location", "location2"], "Redcliff")
      distance_km: = km
      distance_miles: = (km / 1.609344) | round(1)
  get_directions:
    aliases: [get_route, calculate_route]
    let:
      km: = real(2, 30, 1)
      mode: = arg(["mode", "travel_mode"], "driving") | lower
      kph: '= {"walking": 5, "cycling": 16, "bicycling": 16, "transit": 25}[mode] | default(45)'
    result:
      origin: *origin
      destination: *destination
      mode: = mode
      distance_km: = km
      duration_minutes: = (km / kph * 60) | round(0) | int
      steps: [Head north on Mill Lane, Turn right onto Harbor Road, Continue to the destination]
  get_elevation:
    aliases: [get_altitude]
    let: {meters: '= whole(2, 1400)'}
    result: {elevation_m: = meters, elevation_ft: = (meters / 0.3048) | round(0) | int}
  get_population:
    aliases: [get_city_population]
    result: {location: *place, population: '= whole(80, 9000) * 1000', annual_growth_percent: '= real(-0.4, 2.2, 1)'}
  find_nearby_places:
    aliases: [search_places, search_nearby]
    let:
      kind: = arg(["type", "place_type", "category", "query"], "cafe") | title
    result:
      places:
        $repeat: = number(["limit"], 3)
        $item: {name: '= ["Parkside", "Old Town", "Riverside", "Central"][index % 4] ~ " " ~ kind', address: *street, distance_m: '= index * 200 + whole(50, 190)'}
  get_earthquakes:
    aliases: [get_recent_earthquakes]
    let:
      least: = number(["min_magnitude", "magnitude"], 2.5)
    result:
      earthquakes:
        $repeat: = number(["limit"], 2)
        $item: {date: = day(-1 - index * 3), magnitude: '= real(least, least + 1, 1)', depth_km: '= whole(4, 90)'}
