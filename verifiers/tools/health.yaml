keywords: [health, medical, doctor, patient, medication, symptom, fitness, exercise, workout, calorie, bmi, sleep, heart, blood, body]
fallback:
  result:
    status: success
    record_id: = code("HLT")
    date: = day(0)
tools:
  calculate_bmi:
    aliases: [bmi_calculator, get_bmi]
    let:
      imperial: &imperial = arg(["unit", "units", "system", "unit_system"], "metric") | lower == "imperial"
      kg: &kg = number(["weight_kg"], number(["weight_lbs", "weight_lb"], 0) * 0.45359237 or number(["weight"], 154 if imperial else 70) * (0.45359237 if imperial else 1))
      height: &height = number(["height", "height_cm", "height_m"], 69 if imperial else 175)
      # Imperial heights are feet or inches, and metric ones meters or centimeters, by their size.
      cm: &cm = number(["height_in", "height_inches"], 0) * 2.54 or height * ((30.48 if height < 9 else 2.54) if imperial else (100 if height < 3 else 1))
      bmi: = (kg * 10000 / (cm * cm)) | round(1)
    result:
      weight_kg: = kg | round(1)
      height_cm: = cm | round(1)
      bmi: = bmi
      category: = "underweight" if bmi < 18.5 else ("normal" if bmi < 25 else ("overweight" if bmi < 30 else "obese"))
  calculate_bmr:
    let:
      imperial: *imperial
      kg: *kg
      height: *height
      cm: *cm
      bmr: &bmr = 10 * kg + 6.25 * cm - 5 * number(["age"], 30) + (-161 if arg(["gender", "sex"], "male") | lower in ["female", "f", "woman"] else 5)
    result: {bmr_kcal_per_day: = bmr | round(0) | int, formula: Mifflin-St Jeor}
  calculate_daily_calories:
    aliases: [calculate_calorie_intake, calculate_tdee]
    let:
      imperial: *imperial
      kg: *kg
      height: *height
      cm: *cm
      bmr: *bmr
      factor: '= {"sedentary": 1.2, "light": 1.375, "lightly active": 1.375, "active": 1.725, "very active": 1.725, "extra active": 1.9}[arg(["activity_level", "activity"], "moderate") | lower | replace("_", " ")] | default(1.55)'
    result: {bmr_kcal: = bmr | round(0) | int, activity_factor: = factor, maintenance_kcal_per_day: = (bmr * factor) | round(0) | int}
  calculate_calories_burned:
    let:
      imperial: *imperial
      kg: *kg
      activity: = arg(["activity", "exercise", "activity_type"], "walking") | lower
      minutes: = number(["duration", "minutes", "duration_minutes"], 30)
      met: '= {"walking": 3.5, "running": 9.8, "jogging": 7, "cycling": 7.5, "swimming": 7, "yoga": 2.5, "hiking": 6}[activity] | default(5)'
    result: {activity: = activity, minutes: = minutes, calories_burned: = (met * kg * minutes / 60) | round(0) | int}
  calculate_water_intake:
    let: {imperial: *imperial, kg: *kg}
    result: {weight_kg: = kg | round(1), liters_per_day: = (kg * 0.033) | round(1)}
  calculate_target_heart_rate:
    aliases: [calculate_heart_rate_zones]
    let: {most: '= 220 - number(["age"], 30)'}
    result: {max_bpm: = most, target_low_bpm: = (most * 0.5) | int, target_high_bpm: = (most * 0.85) | int}
  get_step_count:
    aliases: [get_steps]
    let: {steps: '= whole(2500, 15000)'}
    result: {date: '= arg(["date"], day(0))', steps: = steps, distance_km: = (steps * 0.00075) | round(1)}
  get_sleep_data:
    let: {light: '= whole(190, 280)', deep: '= whole(50, 110)', rem: '= whole(70, 120)'}
    result:
      date: = arg(["date"], day(-1))
      minutes: {light: = light, deep: = deep, rem: = rem, total: = light + deep + rem}
  book_doctor_appointment:
    aliases: [schedule_doctor_appointment]
    result: {status: confirmed, appointment_id: = code("APT"), date: '= arg(["date", "appointment_date"], day(5))', time: '= arg(["time", "appointment_time"], "10:30")'}
