keywords: [travel, flight, hotel, airline, airport, trip, itinerary, vacation, train, taxi, ride, tourist, attraction, accommodation, booking, baggage]
fallback:
  result:
    status: success
    reference: = code("BK")
    date: &date = arg(["date", "departure_date", "travel_date"], day(14))
    price_usd: = whole(60, 900)
tools:
  search_flights:
    aliases: [search_flight, find_flights]
    let:
      most: = number(["max_price", "budget"], 850)
    result:
      origin: &origin = arg(["origin", "from", "departure_city", "departure", "source"], "London")
      destination: &destination = arg(["destination", "to", "arrival_city", "destination_city"], "Paris")
      date: *date
      flights:
        $repeat: &limit = number(["limit", "max_results"], 3)
        $item: {flight: = code("FL"), airline: '= pick(["Norvane Air", "Kelmora Airways", "Tessick Jet"])', departs: = clock(), price_usd: '= real(most / 3, most, 2)'}
  book_flight:
    let:
      passengers: = number(["passengers", "num_passengers"], 1)
      fare: = whole(120, 850)
    result: {status: confirmed, booking_id: = code("BK"), date: *date, tickets: = passengers, fare_usd: = fare, total_usd: = fare * passengers}
  get_flight_status:
    aliases: [check_flight_status, track_flight]
    let: {delay: '= pick([0, 0, 0, 20, 55])'}
    result:
      flight: = arg(["flight_number", "flight"], code("FL"))
      status: = "delayed" if delay else "on time"
      delay_minutes: = delay
      gate: = pick(["A", "B", "C"]) ~ whole(1, 30)
  search_hotels:
    aliases: [search_hotel, find_hotels]
    let:
      most: = number(["max_price", "budget"], 300)
    result:
      location: &place = arg(["location", "city", "destination"], "Paris")
      hotels:
        $repeat: *limit
        $item: {name: '= ["The Lantern Inn", "Hotel Kelmora", "Ashvale Suites", "Old Mill Lodge"][index % 4]', rating: '= real(3.8, 4.9, 1)', price_per_night_usd: '= real(most / 3, most, 2)'}
  book_hotel:
    aliases: [book_hotel_room, reserve_hotel]
    result:
      status: confirmed
      booking_id: = code("HT")
      hotel: = arg(["hotel_name", "hotel", "hotel_id"], "The Lantern Inn")
      price_per_night_usd: = whole(80, 320)
  cancel_booking:
    aliases: [cancel_reservation, cancel_flight]
    result: {status: cancelled, booking_id: '= arg(["booking_id", "reservation_id", "confirmation_number"], code("BK"))', refund_usd: '= whole(60, 700)'}
  search_trains:
    aliases: [get_train_schedule]
    let: {minutes: '= whole(50, 220)'}
    result:
      origin: *origin
      destination: *destination
      trains:
        $repeat: *limit
        $item: {train: = code("TR"), departs: = clock(), duration_minutes: '= minutes + whole(0, 20)', price_usd: '= whole(20, 130)'}
  rent_car:
    aliases: [book_rental_car]
    result: {status: confirmed, booking_id: = code("RC"), car_type: '= arg(["car_type", "vehicle_type"], "compact")', price_per_day_usd: '= whole(32, 95)'}
  book_ride:
    aliases: [book_taxi, request_ride]
    let: {km: '= real(2, 25, 1)'}
    result: {status: confirmed, ride_id: = code("RD"), pickup_in_minutes: '= whole(2, 12)', distance_km: = km, fare_usd: = (3.5 + km * 1.6) | round(2)}
  get_tourist_attractions:
    aliases: [find_attractions]
    result:
      location: *place
      attractions:
        $repeat: 4
        $item: {name: '= ["Old Town", "City Museum", "Botanical Garden", "Central Market"][index]', rating: '= real(4, 4.9, 1)'}
