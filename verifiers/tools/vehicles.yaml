keywords: [vehicle, car, truck, motorcycle, vin, registration, plate, fuel, mileage, engine, tire, parking, traffic, charging, dmv]
fallback:
  result:
    vehicle: &vehicle = arg(["license_plate", "plate", "registration_number", "plate_number", "vin", "vehicle_id"], code("VH"))
    status: active
    last_updated: = day(-3)
tools:
  check_valid_registration:
    aliases: [check_vehicle_registration, check_registration]
    let: {valid: '= whole(1, 5) > 1'}
    result:
      vehicle: *vehicle
      valid: = valid
      expiry_date: = day(whole(20, 360) if valid else whole(-200, -5))
  get_vehicle_info:
    aliases: [get_vehicle_details, get_car_details, decode_vin]
    result:
      make: &make = arg(["make", "brand"], "Norvane")
      model: &model = arg(["model"], pick(["Tern", "Ridgeway", "Solace"]))
      year: &year = number(["year"], whole(2012, 2023))
      horsepower: = whole(110, 320)
  estimate_car_value:
    aliases: [get_car_value, get_vehicle_value]
    let:
      year: *year
      mileage: = number(["mileage", "miles"], 60000)
    result:
      year: = year
      mileage: = mileage
      value_usd: = [(whole(30000, 42000) * (0.9 ** ([2024 - year, 0] | max)) - mileage * 0.03) | int, 800] | max
  get_vehicle_recalls:
    aliases: [check_recalls]
    result:
      recalls:
        $repeat: = whole(0, 1)
        $item: {id: = code("RCL"), component: '= pick(["fuel pump", "rear camera", "seat belt"])', remedy: Free replacement at a dealer}
  calculate_fuel_cost:
    let:
      distance: = number(["distance"], 300)
      efficiency: = number(["fuel_efficiency", "mpg", "efficiency"], 30)
      price: = number(["fuel_price", "price_per_gallon", "price_per_liter", "gas_price"], 3.5)
    result: {distance: = distance, distance_per_unit_of_fuel: = efficiency, fuel_price: = price, fuel_needed: = (distance / efficiency) | round(2), cost: = (distance / efficiency * price) | round(2)}
  calculate_fuel_efficiency:
    aliases: [calculate_mpg]
    let:
      distance: = number(["distance", "miles", "distance_traveled"], 300)
      fuel: = number(["fuel_used", "fuel_consumed", "fuel", "gallons", "liters"], 10)
    result: {distance: = distance, fuel_used: = fuel, distance_per_unit_of_fuel: = (distance / fuel) | round(2)}
  get_fuel_prices:
    aliases: [get_gas_prices]
    let: {regular: '= real(3, 4.6, 2)'}
    result:
      location: &place = arg(["location", "city", "zip_code"], "Ashvale")
      usd_per_gallon: {regular: = regular, premium: = (regular + 0.7) | round(2), diesel: = (regular + 0.45) | round(2)}
  find_charging_stations:
    aliases: [find_ev_charging_stations]
    result:
      location: *place
      stations:
        $repeat: = number(["limit"], 3)
        $item: {id: = code("EV"), distance_km: '= real(index + 0.2, index + 1, 1)', power_kw: '= pick([22, 50, 150])', free_chargers: '= whole(0, 6)'}
  get_traffic_conditions:
    aliases: [get_traffic, get_traffic_info]
    let: {delay: '= whole(0, 35)'}
    result: {location: *place, delay_minutes: = delay, congestion: '= "light" if delay < 8 else ("moderate" if delay < 20 else "heavy")'}
